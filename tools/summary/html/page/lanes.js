// Draws one thread's lane.
'use strict';

const NARROWEST_BOX = 3;
const NARROWEST_LABEL = 22;
const LOWEST_LABEL = 11;
const MARK_RADIUS = 4;
const OFF_CPU_FADE = 0.6;

/**
 * @param {number} track
 * @param {Span} span
 */
function spanColour(track, span) {
    if (track === Track.LOCKS) {
        return 'lock';
    }
    if (track === Track.HOLDS) {
        return 'hold';
    }
    if (track === Track.GAPS) {
        return 'gap';
    }
    if (track === Track.OFF_CPU) {
        return 'off-cpu';
    }
    return track >= Track.CROSSED ? span.name.colour : 'call';
}

/**
 * @param {number} track
 * @param {Span} span
 */
function shownColour(track, span) {
    return span.matches ? spanColour(track, span) : 'dimmed';
}

/**
 * A span's place, cut to just outside the canvas, since far coordinates lose precision.
 * @param {Span} span
 * @param {number} width
 */
function spanEdges(span, width) {
    const cut = (/** @type {number} */ time) =>
        Math.min(Math.max(xOf(time, width), -10), width + 10);

    return { left: cut(span.start), right: cut(span.end) };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
function fitText(context, text, room) {
    const width = context.measureText(text).width;

    if (width <= room) {
        return text;
    }
    const characters = [...text];

    for (let count = Math.floor(characters.length * room / width); count >= 3; count--) {
        const cut = `${characters.slice(0, count).join('')}…`;

        if (context.measureText(cut).width <= room) {
            return cut;
        }
    }
    return '';
}

/**
 * @param {Surface} surface
 * @param {Box} box
 * @param {number} track
 * @param {Span[]} spans
 * @param {number} cell the lane's
 */
function paintSmallSpans(surface, box, track, spans, cell) {
    const scale = surface.width / (view.to - view.from);
    /** @type {Map<string, Float64Array>} */
    const weights = new Map();

    for (const span of spans) {
        const colour = shownColour(track, span);
        const amount = track === Track.MARKS ? span.count : Math.max(span.busy, 0.1) * scale;
        let columns = weights.get(colour);

        if (!columns) {
            columns = new Float64Array(surface.width);
            weights.set(colour, columns);
        }
        spread(columns, (span.start - view.from) * scale, (span.end - view.from) * scale, amount);
    }
    const least = view.searching ? 0.8 : 0.3;
    const opacity = track === Track.MARKS
        ? (/** @type {number} */ count) => least + 0.2 + Math.log10(1 + count) / 4
        : (/** @type {number} */ share) => least + share * 0.8;

    if (spans.length) {
        paintColumns(surface, box, weights, opacity, cell * scale > 8);
    }
}

/**
 * An edge that is not the span's own is a point.
 * @param {Surface} surface
 * @param {Box} box
 * @param {number} track
 * @param {Span} span
 */
function paintBox({ context, width }, { top, height }, track, span) {
    const edges = spanEdges(span, width);
    const left = Math.round(edges.left);
    const right = Math.max(Math.round(edges.right) - (edges.right - left > 6 ? 1 : 0), left + 1);
    const point = Math.min(5, (right - left) / 2);
    const leftPoint = span.flags & Flag.OPEN_START ? point : 0;
    const rightPoint = span.flags & Flag.OPEN_END ? point : 0;

    context.fillStyle = colourOf(shownColour(track, span));
    context.beginPath();
    context.moveTo(left + leftPoint, top);
    context.lineTo(right - rightPoint, top);
    context.lineTo(right, top + height / 2);
    context.lineTo(right - rightPoint, top + height);
    context.lineTo(left + leftPoint, top + height);
    context.lineTo(left, top + height / 2);
    context.fill();
    if (span.flags & Flag.FAILED && span.matches) {
        context.fillStyle = colourOf('gap');
        context.fillRect(left, top + height - 2, right - left, 2);
    }
}

/**
 * @param {Surface} surface
 * @param {Box} box
 * @param {number} track
 * @param {Span} span
 */
function paintBoxLabel({ context, width }, { top, height }, track, span) {
    const edges = spanEdges(span, width);
    const left = Math.max(edges.left, 0) + 4;
    const room = Math.min(edges.right, width) - left - 3;

    if (room < NARROWEST_LABEL || height < LOWEST_LABEL) {
        return;
    }
    const name = track === Track.THREADS ? visible(fieldsOf(span).get('') || '') : span.name.label;
    const text = fitText(context, name, room);
    const used = context.measureText(`${text}  `).width;
    const duration = hasDuration(span) ? formatDuration(span.busy) : '';

    context.fillStyle = colourOf(span.matches ? 'on-span' : 'muted');
    context.fillText(text, left, top + height / 2 + 0.5);
    if (text === name && used + context.measureText(duration).width <= room) {
        context.globalAlpha = 0.65;
        context.fillText(duration, left + used, top + height / 2 + 0.5);
        context.globalAlpha = 1;
    }
}

/**
 * Marks with room around them are diamonds. Returns the rest.
 * @param {Surface} surface
 * @param {Box} box
 * @param {Span[]} marks
 */
function paintLoneMarks({ context, width }, { top, height }, marks) {
    const middle = top + height / 2;
    const isSparse = marks.length < width / 12;

    return marks.filter((mark, index) => {
        const x = xOf(mark.start, width);
        const before = index ? x - xOf(marks[index - 1].reach, width) : Infinity;
        const after = (index + 1 < marks.length ? xOf(marks[index + 1].start, width) : width) - x;

        if (mark.count > 1 || before < 0 || (!isSparse && Math.min(before, after) < MARK_RADIUS)) {
            return true;
        }
        context.fillStyle = colourOf(shownColour(Track.MARKS, mark));
        context.beginPath();
        context.moveTo(x, middle - MARK_RADIUS - 1);
        context.lineTo(x + MARK_RADIUS, middle);
        context.lineTo(x, middle + MARK_RADIUS + 1);
        context.lineTo(x - MARK_RADIUS, middle);
        context.fill();
        if (after > 70) {
            const text = visible(mark.flags & Flag.TEXT ? fieldsOf(mark).get('') || '' : '') ||
                mark.name.label;

            context.fillStyle = colourOf('muted');
            context.fillText(fitText(context, text, after - 16), x + 8, middle + 0.5);
        }
        return false;
    });
}

/**
 * Returns the spans that it drew as boxes, which may take a label.
 * @param {Surface} surface
 * @param {Box} box
 * @param {Lane} lane
 * @param {number} track
 */
function paintTrack(surface, box, lane, track) {
    const spans = spansBetween(lane, track, view.from, view.to);
    const shortest = NARROWEST_BOX * (view.to - view.from) / surface.width;
    const isBox = (/** @type {Span} */ span) => span.count === 1 && span.busy >= shortest;

    if (track === Track.MARKS) {
        paintSmallSpans(surface, { top: box.top + 2, height: box.height - 4 }, track,
            paintLoneMarks(surface, box, spans), lane.shown.cell);
        return [];
    }
    const kept = lane.kept.filter((item) => item.track === track).map((item) => item.span)
        .filter((span) => span.end >= view.from && span.start <= view.to && isBox(span) &&
            !spans.some((own) => own.count === 1 && own.start === span.start));
    const boxes = spans.concat(kept).filter(isBox);

    paintSmallSpans(surface, box, track, spans.filter((span) => !isBox(span)), lane.shown.cell);
    boxes.forEach((span) => paintBox(surface, box, track, span));
    return boxes;
}

/**
 * @param {Surface} surface
 * @param {Box} box
 * @param {Lane} lane
 */
function paintGaps(surface, box, lane) {
    const gaps = spansBetween(lane, Track.GAPS, view.from, view.to);
    const columns = new Float64Array(surface.width);

    for (const gap of gaps) {
        const { left, right } = spanEdges(gap, surface.width);

        columns.fill(1, Math.max(Math.floor(left) - 1, 0), Math.ceil(right) + 1);
    }
    if (gaps.length) {
        const isEdge = (/** @type {number} */ x) => !columns[x - 1] || !columns[x + 1];

        paintColumns(surface, box, new Map([['gap', columns]]),
            (_, x) => (isEdge(x) ? 0.9 : 0.3), true);
    }
}

/**
 * Matches that lie in groups, as the server found them or as the page kept them.
 * @param {Surface} surface
 * @param {Row[]} rows
 * @param {Lane} lane
 */
function paintFound({ context, width }, rows, lane) {
    for (const { track, span } of view.searching ? [...lane.found, ...lane.kept] : []) {
        const row = rows.find((one) => one.track === track);
        const { left, right } = spanEdges(span, width);

        if (row && span.matches && lane.shown.cell && right - left < NARROWEST_BOX) {
            context.fillStyle = colourOf(spanColour(track, span));
            context.fillRect(Math.floor(left), row.top, 2, row.height);
        }
    }
}

/**
 * @param {Surface} surface
 * @param {Band} band
 * @param {Lane} lane
 * @param {number} top
 * @param {string} background
 */
function paintLane(surface, band, lane, top, background) {
    const covered = (/** @type {number} */ track) =>
        coverage(spansBetween(lane, track, view.from, view.to), surface.width, view);
    const alive = covered(Track.THREADS);
    const off = covered(Track.OFF_CPU);
    const [cpuRow, ...rows] = band.rows.map((row) => ({ ...row, top: top + row.top }))
        .filter((row, index) => !index || (row.top + row.height > 0 && row.top < surface.height));
    const paint = (/** @type {Row} */ row) =>
        ({ row, boxes: paintTrack(surface, row, lane, row.track) });

    if (lane.hasCpu) {
        paintShares(surface, cpuRow, 'off-cpu', alive);
        paintShares(surface, cpuRow, 'running', alive.map((share, x) => share - off[x]));
    } else {
        paintShares(surface, { top: cpuRow.top + 2, height: 1 }, 'muted', alive);
    }

    const phases = rows.filter((row) => row.track >= Track.PHASES).map(paint);
    for (const { row } of lane.folded ? phases.slice(-1) : phases) {
        paintShares(surface, row, background, off, OFF_CPU_FADE);
    }
    const others = rows.filter((row) => row.track < Track.PHASES).map(paint);
    for (const { row, boxes } of lane.folded ? [] : [...phases, ...others]) {
        boxes.forEach((span) => paintBoxLabel(surface, row, row.track, span));
    }
    paintFound(surface, rows, lane);
    paintGaps(surface, { top, height: band.height - 1 }, lane);
    flaggedStalls(lane, surface.width).forEach(({ x }) => paintStallFlag(surface.context, x, top +
        1));
}
