// Draws the timeline: the bands in sight, what lies over them, and the text that follows the view.
'use strict';

/** @param {Surface} surface */
function paintBands(surface) {
    const { context, width, height } = surface;
    const { scrollTop } = byId('scroller');
    const { times } = ticksOf(width);
    const first = firstWhere(bands, (band) => band.top + band.height > scrollTop);

    for (let i = first; i < bands.length && bands[i].top < scrollTop + height; i++) {
        const band = bands[i];
        const top = Math.round(band.top - scrollTop);
        const background = i % 2 ? 'stripe' : 'page';

        context.fillStyle = colourOf(background);
        context.fillRect(0, top, width, band.height);
        context.fillStyle = colourOf('grid');
        for (const time of times) {
            context.fillRect(Math.round(xOf(time, width)), top, 1, band.height);
        }
        context.fillStyle = colourOf('line');
        context.fillRect(0, top + band.height - 1, width, 1);
        if (band.lane) {
            paintLane(surface, band, band.lane, top, background);
        } else if (band.plot) {
            paintPlot(surface, band.plot, top);
        }
    }
}

/**
 * @param {Surface} surface
 * @param {Item | null} item
 * @param {number} thickness
 */
function paintOutline({ context, width }, item, thickness) {
    if (!item) {
        return;
    }
    const { top, height } = rowBox(item.lane, item.track);
    const { left, right } = spanEdges(item.span, width);
    const margin = item.track === Track.MARKS ? MARK_RADIUS + 2 : 0;

    context.strokeStyle = colourOf('text');
    context.lineWidth = thickness;
    context.strokeRect(Math.round(left - margin) - thickness / 2, top - thickness / 2,
        Math.max(Math.round(right - left), 1) + 2 * margin + thickness - 1, height + thickness);
}

/** @param {Surface} surface */
function paintFlow({ context, width }) {
    const places = view.flow.flatMap(({ lane, time }) => {
        const box = lane && rowBox(lane, Track.MARKS);

        return box ? [{ x: xOf(time, width), y: box.top + box.height / 2 }] : [];
    });

    context.strokeStyle = colourOf('accent');
    context.fillStyle = colourOf('accent');
    context.lineWidth = 1.5;
    context.beginPath();
    places.forEach(({ x, y }) => context.lineTo(x, y));
    context.stroke();
    for (const { x, y } of places) {
        context.beginPath();
        context.arc(x, y, 3.5, 0, 2 * Math.PI);
        context.fill();
    }
}

/** @param {Surface} surface */
function paintBrush({ context, width, height }) {
    if (!view.brush) {
        return;
    }
    const [left, right] = view.brush.map((time) => xOf(time, width));
    const text = formatDuration(view.brush[1] - view.brush[0]);
    const size = context.measureText(text).width + 12;

    context.fillStyle = colourOf('accent');
    context.fillRect((left + right - size) / 2, 4, size, 18);
    context.globalAlpha = 0.15;
    context.fillRect(left, 0, right - left, height);
    context.globalAlpha = 1;
    context.fillStyle = colourOf('page');
    context.fillText(text, (left + right - size) / 2 + 6, 13.5);
}

function paintTimeline() {
    byId('plot').style.height = `${byId('scroller').clientHeight}px`;

    const surface = clearSurface('plot');

    paintBands(surface);
    paintFlow(surface);
    paintOutline(surface, view.hovered, 1);
    paintOutline(surface, view.selected, 2);
    paintBrush(surface);
}

function showRangeText() {
    const length = view.to - view.from;
    const time = (/** @type {number} */ ns) => formatTime(ns, length / 200, view.to);

    fill(byId('range'), `${time(view.from)} – ${time(view.to)} (${formatDuration(length)})`);
}

/** The legend explains only what the trace has. */
function trimLegend() {
    const has = (/** @type {number} */ track) => trace.lanes.some((lane) => lane.tracks.has(track));
    const hasCpu = trace.lanes.some((lane) => lane.hasCpu);
    const shown = {
        'running': hasCpu,
        'off-cpu': hasCpu,
        'lock': has(Track.LOCKS),
        'call': has(Track.CALLS),
        'gap': has(Track.GAPS),
    };

    for (const [key, isShown] of Object.entries(shown)) {
        byId('legend').querySelector(`[data-key="${key}"]`)?.toggleAttribute('hidden', !isShown);
    }
}

function startTimeline() {
    trimLegend();
    view.painters.push(paintTimeline, paintAxis, paintOverview, showRangeText);
    byId('scroller').addEventListener('scroll', redraw);
    new ResizeObserver(redraw).observe(byId('scroller'));
}
