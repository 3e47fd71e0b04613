// Draws the timeline: the bands in sight, what lies over them, and the text that follows the view.
'use strict';

/**
 * Greys out the time that is not known yet.
 * @param {Surface} surface
 * @param {Box} box
 * @param {Detail} detail
 */
function paintUnknown({ context, width }, { top, height }, { from, to }) {
    const place = (/** @type {number} */ time) => Math.min(Math.max(xOf(time, width), 0), width);

    context.fillStyle = colourOf('off-cpu');
    context.globalAlpha = 0.45;
    context.fillRect(0, top, place(from), height);
    context.fillRect(place(Math.min(to, trace.reached)), top, width, height);
    context.globalAlpha = 1;
}

/**
 * The pinned bands come last, since the others scroll under them.
 * @param {Surface} surface
 */
function paintBands(surface) {
    const { context, width } = surface;
    const { times } = ticksOf(width);

    for (const band of bandsInSight().reverse()) {
        const top = Math.round(topOf(band));
        const background = bands.indexOf(band) % 2 ? 'stripe' : 'page';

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
            paintPlot(surface, band, band.plot, top);
        }
        (band.lane ? [band.lane] : band.plot?.series.slice(0, 1) || []).forEach(
            ({ shown }) => paintUnknown(surface, { top, height: band.height - 1 }, shown));
    }
}

/**
 * @param {Surface} surface
 * @param {Item | null} item
 * @param {number} thickness
 */
function paintOutline({ context, width }, item, thickness, colour = 'text') {
    const box = item && rowBox(item.lane, item.track);

    if (!item || !box) {
        return;
    }
    const { top, height } = box;
    const { left, right } = spanEdges(item.span, width);
    const margin = item.track === Track.MARKS ? MARK_RADIUS + 2 : 0;

    context.strokeStyle = colourOf(colour);
    context.lineWidth = thickness;
    context.strokeRect(Math.round(left - margin) - thickness / 2, top - thickness / 2,
        Math.max(Math.round(right - left), 1) + 2 * margin + thickness - 1, height + thickness);
}

/** @param {Surface} surface */
function paintFlow({ context, width }) {
    const places = view.flow.flatMap(({ lane, time, followsGap }) => {
        const box = lane && rowBox(lane, Track.MARKS);

        return box ? [{ x: xOf(time, width), y: box.top + box.height / 2, followsGap }] : [];
    });

    context.strokeStyle = colourOf('accent');
    context.fillStyle = colourOf('accent');
    context.lineWidth = 1.5;
    places.slice(1).forEach(({ x, y, followsGap }, before) => {
        context.setLineDash(followsGap ? [2, 4] : []);
        context.beginPath();
        context.moveTo(places[before].x, places[before].y);
        context.lineTo(x, y);
        context.stroke();
    });
    context.setLineDash([]);
    for (const { x, y } of places) {
        context.beginPath();
        context.arc(x, y, 3.5, 0, 2 * Math.PI);
        context.fill();
    }
}

/**
 * @param {Surface} surface
 * @param {string} text
 * @param {number} x its middle
 * @param {number} top
 */
function paintTag({ context, width }, text, x, top) {
    const size = context.measureText(text).width + 12;
    const left = Math.min(Math.max(x - size / 2, 0), width - size);

    context.fillStyle = colourOf('accent');
    context.fillRect(left, top, size, 18);
    context.fillStyle = colourOf('page');
    context.fillText(text, left + 6, top + 9.5);
}

/**
 * The range that the tables are of, or that a drag is choosing.
 * @param {Surface} surface
 * @param {number} strength of its tint
 */
function paintRange({ context, width, height }, strength) {
    const [left, right] = (view.brush || view.range || [])
        .map((time) => Math.min(Math.max(Math.round(xOf(time, width)), -2), width + 2));

    if (right !== undefined) {
        context.fillStyle = colourOf('accent');
        context.fillRect(left, 0, 1, height);
        context.fillRect(right - 1, 0, 1, height);
        context.globalAlpha = strength;
        context.fillRect(left, 0, right - left, height);
        context.globalAlpha = 1;
    }
}

/** @param {Surface} surface */
function paintMarker(surface) {
    const band = bands.find(({ plot }) => plot && plot === view.marker?.plot);
    const x = view.marker ? Math.round(xOf(view.marker.time, surface.width)) : -1;

    if (view.marker && x >= 0 && x <= surface.width) {
        const text = `peak at ${formatTime(view.marker.time, (view.to - view.from) / 1000)}`;

        surface.context.fillStyle = colourOf('accent');
        surface.context.fillRect(x, 0, 1, surface.height);
        paintTag(surface, text, x, band ? topOf(band) + band.height - 20 : 4);
    }
}

function paintTimeline() {
    byId('plot').style.height = `${byId('scroller').clientHeight}px`;

    const surface = clearSurface('plot');

    chooseDetails();
    paintBands(surface);
    paintRange(surface, view.brush ? 0.15 : 0.05);
    paintMarker(surface);
    view.related.forEach((item) => paintOutline(surface, item, 2, 'accent'));
    paintFlow(surface);
    paintOutline(surface, view.hovered, 1);
    paintOutline(surface, view.selected, 2);
    if (view.brush) {
        const [from, to] = view.brush;

        paintTag(surface, formatDuration(to - from), xOf((from + to) / 2, surface.width), 4);
    }
}

function showRangeText() {
    const length = view.to - view.from;
    const time = (/** @type {number} */ ns) => formatTime(ns, length / 200, view.to);

    fill(byId('range'), `${time(view.from)} – ${time(view.to)} (${formatDuration(length)})`);
}

/** The legend explains only what the trace has. */
function trimLegend() {
    const has = (/** @type {number} */ track) =>
        trace.lanes.some((lane) => lane.usedTracks.includes(track));
    const hasCpu = trace.lanes.some((lane) => lane.hasCpu);
    const shown = {
        'running': hasCpu,
        'off-cpu': hasCpu,
        'lock': has(Track.LOCKS),
        'hold': has(Track.HOLDS),
        'stall': stalls.length > 0,
        'call': has(Track.CALLS),
        'gap': has(Track.GAPS),
    };

    for (const [key, isShown] of Object.entries(shown)) {
        byId('legend').querySelector(`[data-key="${key}"]`)?.toggleAttribute('hidden', !isShown);
    }
}

function startTimeline() {
    view.painters.push(paintTimeline, paintAxis, paintOverview, showRangeText);
    byId('scroller').addEventListener('scroll', redraw);
    new ResizeObserver(redraw).observe(byId('scroller'));
}
