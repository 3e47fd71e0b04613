// The summary's trees of phases and of functions as flame graphs, the outermost on top.
'use strict';

const FRAME_HEIGHT = 22;
const NARROWEST_FRAME = 0.001;

/** @type {Metric[]} */
const METRICS = [
    { title: 'Elapsed', value: (row) => row.total_ns, format: formatDuration },
    { title: 'CPU', value: (row) => row.cpu_ns, format: formatDuration },
    { title: 'Allocated', value: (row) => row.alloc_bytes, format: formatSize },
];

/**
 * Lays the paths side by side. The first frame stands for them all.
 * @param {FlameRow[]} tree
 * @returns {Frame[]}
 */
function framesOf(tree) {
    /** @type {Frame} */
    const root = { row: null, depth: 0, start: 0, size: 0, filled: 0 };
    const path = [root];
    const frames = tree.map((row) => {
        const parent = path[row.depth];
        const size = Math.max(row.size, 0);
        const frame =
            { row, depth: row.depth + 1, start: parent.start + parent.filled, size, filled: 0 };

        parent.filled += size;
        path[frame.depth] = frame;
        return frame;
    });

    root.size = root.filled;
    return [root, ...frames];
}

/**
 * @param {Frame} frame
 * @param {Frame} root
 * @param {Flame} flame
 */
function describeFrame({ row, size }, root, flame) {
    /** @type {Fact} */
    const share = [flame.title, `${flame.format(size)} (${formatShare(size / root.size)})`];

    return row ? card(nameOf(row.name).colour, row.name, row.hint, [share, ...row.facts()])
        : card('call', '', `all ${flame.subject}`, [share]);
}

/**
 * Each frame is made once, so that a double-click stays on it while the first click zooms.
 * @param {HTMLElement} graph
 * @param {Flame} flame
 */
function showFlame(graph, flame) {
    const frames = framesOf(flame.rows()).filter((frame) => frame.size > 0);
    const boxes = frames.map((frame) => {
        const { row } = frame;
        const box = button('frame', () => focus(frame),
            `${row ? nameOf(row.name).label : `all ${flame.subject}`} `,
            element('small', '', flame.format(frame.size)));

        box.style.top = `${frame.depth * FRAME_HEIGHT}px`;
        box.style.setProperty('--swatch', `var(--${row ? nameOf(row.name).colour : 'call'})`);
        box.addEventListener('dblclick', () => row?.open?.());
        box.addEventListener('pointermove',
            (event) => showTooltip(describeFrame(frame, frames[0], flame), event));
        return box;
    });

    /** @param {Frame} chosen */
    function focus(chosen) {
        let deepest = 0;

        frames.forEach(({ start, size, depth }, index) => {
            const left = Math.max((start - chosen.start) / chosen.size, 0);
            const right = Math.min((start + size - chosen.start) / chosen.size, 1);

            boxes[index].hidden = right - left < NARROWEST_FRAME;
            boxes[index].style.left = `${left * 100}%`;
            boxes[index].style.width = `${(right - left) * 100}%`;
            deepest = boxes[index].hidden ? deepest : Math.max(deepest, depth);
        });
        graph.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
    }

    search.dimFlame = () => frames.forEach(({ row }, index) =>
        boxes[index].classList.toggle('dimmed', row !== null && !nameOf(row.name).matches));
    search.dimFlame();
    fill(graph, ...boxes);
    focus(frames[0]);
}

/**
 * @param {number} shown
 * @param {number} paths
 */
function pathsLeftOut(shown, paths) {
    return paths > shown
        ? `These are the ${formatCount(shown)} heaviest of ${formatCount(paths)} paths.` : '';
}

/**
 * @param {Report} report
 * @returns {Flame[]}
 */
function phaseFlames({ summary: { tree }, tables, isEstimated }) {
    const paths = tables.find(({ tab }) => tab === 'Paths')?.total || 0;

    return METRICS.filter((metric) => tree.some(metric.value)).map((metric) => ({
        title: metric.title,
        subject: 'phases',
        format: metric.format,
        warning: isEstimated ? 'This is an estimate, since the range has aggregated phases.'
            : pathsLeftOut(tree.length, paths),
        rows: () => tree.map((row) => ({
            name: row.name,
            depth: row.depth,
            size: metric.value(row) || 0,
            hint: 'double-click for the slowest',
            facts: () => [
                ['Count', formatCount(row.count)],
                ['Median', formatDuration(row.p50_ns)],
                ['Slowest', formatDuration(row.max_ns)],
            ],
            open: () => goToSlowestOnPath(row),
        })),
    }));
}

/**
 * @param {FunctionFlame} flame
 * @returns {Flame}
 */
function functionFlame(flame) {
    const format = flame.in_bytes ? formatSize : formatDuration;

    return {
        title: `${flame.title} by function`,
        subject: 'functions',
        format,
        warning: pathsLeftOut(flame.rows.length, flame.paths),
        rows: () => flame.rows.map((row) => ({
            name: row.name,
            depth: row.depth,
            size: row.total,
            hint: row.module,
            facts: () => [['Itself', format(row.self)]],
        })),
    };
}

/** @param {Report} report */
function flamesOf(report) {
    return [...phaseFlames(report), ...report.summary.flames.map(functionFlame)];
}

/** @param {Report} report */
function flameSection(report) {
    const flames = flamesOf(report);
    const notice = element('div', '');
    const graph = element('div', 'flame');
    const choices = flames.map((flame) => button('', () => choose(flame), flame.title));

    /** @param {Flame} chosen */
    function choose(chosen) {
        choices.forEach((choice, index) =>
            choice.setAttribute('aria-pressed', String(flames[index] === chosen)));
        fill(notice, ...chosen.warning ? [element('p', 'warning', chosen.warning)] : []);
        showFlame(graph, chosen);
    }

    graph.addEventListener('pointerleave', () => showTooltip(undefined));
    choose(flames[0]);
    return [notice, element('div', 'joined', ...choices), graph];
}
