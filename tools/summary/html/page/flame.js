// The summary's tree of phases as a flame graph, outermost phases on top.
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
 * @param {PhaseRow[]} tree
 * @param {Metric} metric
 * @returns {Frame[]}
 */
function framesOf(tree, metric) {
    /** @type {Frame} */
    const root = { row: null, depth: 0, start: 0, size: 0, filled: 0 };
    const path = [root];
    const frames = tree.map((row) => {
        const parent = path[row.depth];
        const size = Math.max(metric.value(row) || 0, 0);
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
 * @param {Metric} metric
 */
function describeFrame({ row, size }, root, metric) {
    /** @type {Fact} */
    const share = [metric.title, `${metric.format(size)} (${formatShare(size / root.size)})`];

    return row ? card(nameOf(row.name).colour, row.name, 'double-click for the slowest', [
        share,
        ['Count', formatCount(row.count)],
        ['Median', formatDuration(row.p50_ns)],
        ['Slowest', formatDuration(row.max_ns)],
    ]) : card('call', '', 'all phases', [share]);
}

/**
 * Each frame is made once, so that a double-click stays on it while the first click zooms.
 * @param {HTMLElement} graph
 * @param {PhaseRow[]} tree
 * @param {Metric} metric
 */
function showFlame(graph, tree, metric) {
    const frames = framesOf(tree, metric).filter((frame) => frame.size > 0);
    const boxes = frames.map((frame) => {
        const { row } = frame;
        const box = button('frame', () => focus(frame),
            `${row ? nameOf(row.name).label : 'all phases'} `,
            element('small', '', metric.format(frame.size)));

        box.style.top = `${frame.depth * FRAME_HEIGHT}px`;
        box.style.setProperty('--swatch', `var(--${row ? nameOf(row.name).colour : 'call'})`);
        box.addEventListener('dblclick', () => row && goToSlowestOnPath(row));
        box.addEventListener('pointermove',
            (event) => showTooltip(describeFrame(frame, frames[0], metric), event));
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

/** @param {Report} report */
function flameSection({ summary: { tree }, tables, isEstimated }) {
    const paths = tables.find(({ tab }) => tab === 'Paths')?.total || 0;
    const warning = isEstimated ? 'This is an estimate, since the range has aggregated phases.'
        : paths > tree.length ? `These are the ${formatCount(tree.length)} heaviest of ` +
            `${formatCount(paths)} paths.` : '';
    const graph = element('div', 'flame');
    const metrics = METRICS.filter((metric) => tree.some(metric.value));
    const choices = metrics.map((metric) => button('', () => choose(metric), metric.title));

    /** @param {Metric} chosen */
    function choose(chosen) {
        choices.forEach((choice, index) =>
            choice.setAttribute('aria-pressed', String(metrics[index] === chosen)));
        showFlame(graph, tree, chosen);
    }

    if (!metrics.length) {
        return [];
    }
    graph.addEventListener('pointerleave', () => showTooltip(undefined));
    choose(metrics[0]);
    return [
        ...warning ? [element('p', 'warning', warning)] : [],
        element('div', 'joined', ...choices),
        graph,
    ];
}
