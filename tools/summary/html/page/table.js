// A table that sorts by any column, and whose rows lead somewhere.
'use strict';

const FIRST_ROWS = 200;

/**
 * Rows that are not known go last, whichever the direction.
 * @param {Figure | string} a
 * @param {Figure | string} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
    if (a === null || b === null) {
        return Number(a === null) - Number(b === null);
    }
    return direction * (typeof a === 'number' && typeof b === 'number'
        ? a - b : NATURAL_ORDER.compare(String(a), String(b)));
}

/**
 * @template R
 * @param {Column<R>} column
 * @param {R} row
 */
function tableCell(column, row) {
    const value = column.value(row);

    if (!column.format) {
        const text = String(value ?? '');
        const cell = element('td', 'text', ...(column.before?.(row) || []), text.slice(0, 400));

        cell.title = visible(text);
        return cell;
    }
    const cell = element('td', '', column.format(/** @type {Figure} */ (value), row));

    if (column.format === formatShare) {
        const bar = element('span', 'bar');

        bar.style.setProperty('--share', `${Number(value) * 100}%`);
        cell.append(bar);
    }
    return cell;
}

/**
 * @template R
 * @param {Column<R>[]} columns
 * @param {R} row
 * @param {(row: R) => void} [activate]
 */
function tableRow(columns, row, activate) {
    const line = element('tr', '', ...columns.map((column) => tableCell(column, row)));

    if (activate) {
        line.tabIndex = 0;
        line.addEventListener('click', () => {
            document.querySelector('tr.current')?.classList.remove('current');
            line.classList.add('current');
            activate(row);
        });
        line.addEventListener('keydown', (event) => event.key === 'Enter' && line.click());
    }
    return line;
}

/**
 * Leaves out a column that says nothing in any row, and gives nothing for no rows.
 * @template R
 * @param {string} key in the page's row_counts
 * @param {R[]} rows
 * @param {Column<R>[]} allColumns
 * @param {(row: R) => void} [activate]
 * @returns {Content[]}
 */
function table(key, rows, allColumns, activate) {
    const columns = allColumns.filter((column, index) =>
        !index || rows.some((row) => column.value(row)));
    const body = element('tbody', '');
    const footer = element('p', 'muted');
    const total = page.row_counts[key] || rows.length;
    let sorted = rows;
    let limit = FIRST_ROWS;

    function show() {
        const count = Math.min(limit, rows.length);
        const more = button('', () => {
            limit = rows.length;
            show();
        }, `Show ${formatCount(rows.length)}`);

        fill(body, ...sorted.slice(0, count).map((row) => tableRow(columns, row, activate)));
        fill(footer, `${formatCount(count)} of ${formatPlural(total, 'row')}. `,
            count < rows.length ? more : 'The rest are in --format json.');
        footer.hidden = count === total;
    }

    const headings = columns.map((column) => {
        const heading = element('th', column.format ? '' : 'text', button('plain', () => {
            const before = heading.getAttribute('aria-sort');
            const ascends = before ? before === 'descending' : !column.format;

            headings.forEach((other) => other.removeAttribute('aria-sort'));
            heading.setAttribute('aria-sort', ascends ? 'ascending' : 'descending');
            sorted = [...rows].sort(
                (a, b) => compareCells(column.value(a), column.value(b), ascends ? 1 : -1));
            show();
        }, column.title));

        return heading;
    });

    show();
    return total
        ? [element('table', '', element('thead', '', element('tr', '', ...headings)), body), footer]
        : [];
}

/**
 * Large figures in a row. Those that are not known are left out.
 * @param {[string, string][]} facts
 */
function figures(facts) {
    return element('dl', 'figures', ...facts.filter(([, value]) => value !== UNKNOWN).map(
        ([term, value]) => element('div', '', element('dt', '', term), element('dd', '', value))));
}
