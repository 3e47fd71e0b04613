// Shows any table of the report: it sorts by each column, and its rows lead somewhere.
'use strict';

const FIRST_ROWS = 200;

/**
 * Figures that are not known go last, whichever the direction.
 * @param {TableRow} a
 * @param {TableRow} b
 * @param {number} index of the column
 * @param {number} direction
 */
function compareRows(a, b, index, direction) {
    const [first, second] = [a.figures[index], b.figures[index]];

    if (first === null && second === null) {
        return direction * NATURAL_ORDER.compare(a.cells[index], b.cells[index]);
    }
    return first === null || second === null
        ? Number(first === null) - Number(second === null) : direction * (first - second);
}

/** @param {Column} column */
function isText({ kind }) {
    return kind === 'text' || kind === 'name';
}

/**
 * @param {Column} column
 * @param {TableRow} row
 * @param {number} index of the column
 */
function tableCell(column, row, index) {
    const text = row.cells[index];
    const cell = element('td', isText(column) ? 'text' : '', text.slice(0, 400));

    if (isText(column)) {
        cell.title = visible(text);
    }
    if (column.kind === 'name') {
        cell.prepend(swatch(column.colour || nameOf(row.name || row.link?.name || text).colour));
    }
    if (column.kind === 'share') {
        const bar = element('span', 'bar');

        bar.style.setProperty('--share', `${Number(row.figures[index]) * 100}%`);
        cell.append(bar);
    }
    return cell;
}

/**
 * @param {HTMLElement} target
 * @param {TableRow} row
 */
function makeClickable(target, { link, activate }) {
    if (link || activate) {
        target.tabIndex = 0;
        target.addEventListener('click', () => {
            document.querySelector('#section .current')?.classList.remove('current');
            target.classList.add('current');
            activate?.();
            if (link) {
                followLink(link);
            }
        });
        target.addEventListener('keydown', (event) => event.key === 'Enter' && target.click());
    }
    return target;
}

/**
 * @param {Table} table
 * @returns {Content[]}
 */
function sortableTable({ columns, rows, total }) {
    const body = element('tbody', '');
    const footer = element('p', 'muted');
    const all = Math.max(total, rows.length);
    let sorted = rows;
    let limit = FIRST_ROWS;

    function show() {
        const count = Math.min(limit, rows.length);
        const more = button('', () => {
            limit = rows.length;
            show();
        }, `Show ${formatCount(rows.length)}`);

        fill(body, ...sorted.slice(0, count).map((row) => makeClickable(
            element('tr', '', ...columns.map((column, i) => tableCell(column, row, i))), row)));
        fill(footer, `${formatCount(count)} of ${formatPlural(all, 'row')}. `,
            count < rows.length ? more : 'The rest are in --format json.');
        footer.hidden = count === all;
    }

    const headings = columns.map((column, index) => {
        const heading = element('th', isText(column) ? 'text' : '', button('plain', () => {
            if (column.sort !== undefined) {
                column.sort?.();
                return;
            }
            const before = heading.getAttribute('aria-sort');
            const ascends = before ? before === 'descending' : isText(column);

            headings.forEach((other) => other.removeAttribute('aria-sort'));
            heading.setAttribute('aria-sort', ascends ? 'ascending' : 'descending');
            sorted = [...rows].sort((a, b) => compareRows(a, b, index, ascends ? 1 : -1));
            show();
        }, column.heading));

        if (column.order) {
            heading.setAttribute('aria-sort', column.order);
        }
        return heading;
    });

    const head = element('thead', '', element('tr', '', ...headings));

    show();
    return [element('table', '', head, body), footer];
}

/**
 * A table of one row is shown as large figures.
 * @param {Table} table
 */
function figureList({ columns, rows: [row] }) {
    return makeClickable(element('dl', 'figures', ...columns.map(({ heading }, index) =>
        element('div', '', element('dt', '', heading), element('dd', '', row.cells[index])))), row);
}

/**
 * @param {Table[]} tables those of one tab
 * @returns {Content[]}
 */
function tableSection(tables) {
    return [
        ...[...new Set(tables.map((table) => table.warning || ''))].filter(Boolean)
            .map((text) => element('p', 'warning', text)),
        ...tables.filter((table) => table.is_record).map(figureList),
        ...tables.flatMap((table) => [
            ...table.is_record ? [] : sortableTable(table),
            ...table.note ? [element('p', 'muted', table.note)] : [],
        ]),
    ];
}
