// What the timeline shows: the time range and the selection. A change is drawn at the next frame.
'use strict';

const SHORTEST_RANGE_NS = 20;

const view = {
    from: trace.from,
    to: trace.to,
    /** @type {Item | null} */
    selected: null,
    /** @type {Fact[]} what is said of it besides its own facts */
    selectedFacts: [],
    /** @type {Item[]} the holds that the selected lock wait waited for */
    related: [],
    /** @type {Link | null} of the row or finding that made the selection */
    link: null,
    /** @type {{plot: Plot | undefined, time: number} | null} a peak */
    marker: null,
    /** @type {[number, number] | null} the times that the tables are of */
    range: null,
    /** @type {Item | null} */
    hovered: null,
    /** @type {Step[]} of the selected task */
    flow: [],
    /** @type {[number, number] | null} the times of a drag that is choosing a range */
    brush: null,
    searching: false,
    /** @type {(() => void)[]} */
    painters: [],
    frame: 0,
};

function redraw() {
    view.frame = view.frame || requestAnimationFrame(() => {
        view.frame = 0;
        view.painters.forEach((paint) => paint());
    });
}

/**
 * Shows as nearly that range as lies inside the trace.
 * @param {number} from
 * @param {number} to
 */
function showRange(from, to) {
    const length = clampLength(to - from);

    view.from = Math.max(trace.from, Math.min((from + to - length) / 2, trace.to - length));
    view.to = view.from + length;
    redraw();
}

/** @param {number} length */
function clampLength(length) {
    // Late in a long trace, doubles are too far apart for the shortest range.
    const shortest = Math.max(SHORTEST_RANGE_NS, trace.to * 2 ** -44);

    return Math.min(Math.max(length, shortest), trace.to - trace.from);
}

/**
 * @param {number} factor by which the range grows
 * @param {number} fixed the time that stays in its place
 */
function zoomBy(factor, fixed) {
    const length = view.to - view.from;
    const scale = clampLength(length * factor) / length;

    showRange(fixed - (fixed - view.from) * scale, fixed + (view.to - fixed) * scale);
}

/** @param {number} share of the range */
function panBy(share) {
    const distance = (view.to - view.from) * share;

    showRange(view.from + distance, view.to + distance);
}

/**
 * Shows a stretch with room around it. An instant goes to the middle of a range that is not wide.
 * @param {number} start
 * @param {number} end
 */
function showAround(start, end) {
    const margin = (end - start) / 2 ||
        Math.min(view.to - view.from, (trace.to - trace.from) / 50) / 2;

    showRange(start - margin, end + margin);
}

/**
 * @param {number} time
 * @param {number} width of the canvas
 */
function xOf(time, width) {
    return (time - view.from) / (view.to - view.from) * width;
}

/** @param {number} x on the plot or the axis */
function timeAt(x) {
    return view.from + x / byId('plot').clientWidth * (view.to - view.from);
}
