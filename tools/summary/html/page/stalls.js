// Flags the instances that took far longer than is usual for their name, since in a long trace even
// a bad stall is narrower than a pixel.
'use strict';

const STALL_FACTOR = 20;
const SHORTEST_STALL_NS = 1e6;
const STALL_FLAG_SIZE = 5;

/** @type {Item[]} the longest first */
let stalls = [];

/** Of all that are out of line, those that took at least half as long as the worst. */
function findStalls() {
    const odd = (trace.report?.summary.phases || []).flatMap(({ name, p50_ns: median }) =>
        (trace.slowest[Slowest.PHASE].get(name) || []).filter(({ span }) =>
            span.busy >= Math.max(SHORTEST_STALL_NS, STALL_FACTOR * (median ?? Infinity))))
        .sort((a, b) => b.span.busy - a.span.busy);

    stalls = odd.filter(({ span }) => span.busy >= odd[0].span.busy / 2);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} top
 */
function paintStallFlag(context, x, top) {
    context.fillStyle = colourOf('gap');
    context.strokeStyle = colourOf('page');
    context.lineWidth = 2;
    context.beginPath();
    context.moveTo(x - STALL_FLAG_SIZE, top);
    context.lineTo(x + STALL_FLAG_SIZE, top);
    context.lineTo(x, top + STALL_FLAG_SIZE * 1.7);
    context.closePath();
    context.stroke();
    context.fill();
}

/**
 * A lane's stalls that are too narrow to stand out by themselves, each with its place.
 * @param {Lane} lane
 * @param {number} width
 */
function flaggedStalls(lane, width) {
    return stalls.filter((item) => item.lane === lane &&
        item.span.busy < (view.to - view.from) / 40)
        .map((item) => ({ item, x: xOf((item.span.start + item.span.end) / 2, width) }));
}
