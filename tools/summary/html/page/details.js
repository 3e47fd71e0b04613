// What is under the pointer, and the words for it in the tooltip and beside the tables.
'use strict';

const POINTER_SLACK = 4;
const MOST_NAMES_LISTED = 8;

/** @param {Span} span */
function hasDuration(span) {
    return !(span.flags & (Flag.OPEN_START | Flag.OPEN_END));
}

/**
 * @param {number} track
 * @param {Span} span
 */
function kindOf(track, span) {
    if (track === Track.MARKS) {
        return span.flags & Flag.TASK ? 'task' : span.flags & Flag.TEXT ? 'text' : 'message';
    }
    return ['thread', 'off the CPU', 'events lost', 'lock wait', 'lock held', 'call',
        'call'][track] ||
        'phase';
}

/**
 * @param {string} colour
 * @param {string} title
 * @param {string} kind
 * @param {Fact[]} facts
 */
function card(colour, title, kind, facts) {
    const heading = title ? [title.slice(0, 400), element('small', '', kind)] : [kind];

    return [element('h2', '', swatch(colour), ...heading), factList(facts)];
}

/**
 * @param {Lane} lane
 * @param {number} time
 */
function threadAt(lane, time) {
    const [life] = spansBetween(lane, Track.THREADS, time, time);

    if (lane.threadCount > 1) {
        return (life && fieldsOf(life).get('')) ||
            `one of ${formatPlural(life?.count || lane.threadCount, 'thread')}`;
    }
    return `${lane.name} (${lane.tid})`;
}

/**
 * The time off the CPU inside a span, unless some of it may lie outside.
 * @param {Item} item
 */
function offCpuInside({ lane, span }) {
    let total = 0;

    for (const off of spansBetween(lane, Track.OFF_CPU, span.start, span.end)) {
        if (off.busy < off.end - off.start && (off.start < span.start || off.end > span.end)) {
            return null;
        }
        total += Math.min(off.busy, Math.min(off.end, span.end) - Math.max(off.start, span.start));
    }
    return total;
}

/**
 * @param {Item} item
 * @returns {Fact[]}
 */
function durationFacts(item) {
    const { lane, track, span } = item;
    const duration = formatDuration(span.busy);
    const off = lane.hasCpu && track >= Track.LOCKS && lane.shown.from <= span.start &&
        lane.shown.to >= span.end ? offCpuInside(item) : null;

    if (track === Track.MARKS) {
        return [];
    }
    if (span.flags & Flag.SPREAD) {
        return [['In all', `${duration}, somewhere in ${formatDuration(span.end - span.start)}`]];
    }
    if (!hasDuration(span)) {
        const edge = span.flags & Flag.OPEN_END ? (trace.isLive ? 'still open' : 'unclosed')
            : 'began in a gap';

        return [['Duration', `unknown: ${edge}; seen for ${duration}`]];
    }
    /** @type {Fact[]} */
    const facts = [['Duration', duration + (span.flags & Flag.CLIPPED ? ' in the window' : '')]];

    return off ? [...facts, ['Off CPU', formatDuration(off)]] : facts;
}

/**
 * The phases around an item, from the outermost, as far as they are not in groups.
 * @param {Item} item
 */
function phasesAround({ lane, track, span }) {
    const around = [];

    for (let level = Track.PHASES; track > Track.GAPS && level !== track; level++) {
        const outer = spansBetween(lane, level, span.start, span.start).filter((one) =>
            one.count === 1 && (track < Track.PHASES ? one.end > span.start
                : one.end >= span.end)).pop();

        if (!outer) {
            break;
        }
        around.push(outer);
    }
    return around;
}

/**
 * @param {Item} item
 * @param {Fact[]} first facts before its own
 * @param {Fact[]} last
 */
function describeItem(item, first = [], last = []) {
    const { lane, track, span } = item;
    const facts = [...first, ...durationFacts(item)];
    const knowsHolder = first.some(([term]) => term === 'Held by');

    if (span.count > 1) {
        return describeMany(lane, track, [span]);
    }
    for (const [key, value] of track === Track.THREADS ? [] : fieldsOf(span)) {
        if (key === 'call stack') {
            last = [...last, ['Stack', element('ul', '',
                ...value.split(' < ').map((name) => element('li', '', name)))]];
        } else if (track !== Track.LOCKS || key !== 'holder') {
            facts.push([key ? element('code', '', key) : 'Text', value]);
        } else if (!knowsHolder) {
            facts.push(['Held by', value]);
        }
    }
    facts.push([track === Track.MARKS ? 'Time' : 'Start', formatTime(span.start, 1)],
        ['Thread', item.thread || threadAt(lane, span.start)], ...last);
    if (span.place) {
        facts.push(['Source', span.place]);
    }
    return card(spanColour(track, span), span.name.text, kindOf(track, span), facts);
}

/**
 * @param {Lane} lane
 * @param {number} track
 * @param {Span[]} spans in order
 */
function describeMany(lane, track, spans) {
    /** @type {Map<string, {span: Span, count: number, busy: number}>} */
    const totals = new Map();

    for (const span of spans) {
        const text = `${span.name.label}${span.flags & Flag.MIXED ? ' and others' : ''}`;
        const total = totals.get(text) || { span, count: 0, busy: 0 };

        totals.set(text, { span, count: total.count + span.count, busy: total.busy + span.busy });
    }
    const ranked = [...totals].sort(([, a], [, b]) => b.busy - a.busy || b.count - a.count);
    const { start } = spans[0];
    const length = spans.reduce((end, span) => Math.max(end, span.end), start) - start;
    /** @type {Fact[]} */
    const facts = ranked.slice(0, MOST_NAMES_LISTED).map(([text, { span, count, busy }]) => [
        element('span', '', swatch(spanColour(track, span)), text || kindOf(track, span)),
        `${formatCount(count)}×${track === Track.MARKS ? '' : `, ${formatDuration(busy)} in all`}`,
    ]);

    if (ranked.length > MOST_NAMES_LISTED) {
        facts.push(['and', formatPlural(ranked.length - MOST_NAMES_LISTED, 'more name')]);
    }
    facts.push(['Start', formatTime(start, 1)], ['Thread', threadAt(lane, start)]);

    const count = formatCount(ranked.reduce((sum, [, total]) => sum + total.count, 0));
    const hint = !page.is_served && spans.some((span) => span.count > 1)
        ? 'aggregated' : 'zoom in to see each';

    return [
        element('h2', '', `${count} in ${formatDuration(length)}`, element('small', '', hint)),
        factList(facts),
    ];
}

/**
 * @param {Plot} plot
 * @param {number} x
 */
function describePlot(plot, x) {
    const format = (/** @type {Figure} */ value) => formatReading(plot, value);
    const readings = plotReadingsAt(plot, x, byId('plot').clientWidth);
    const facts = plot.series.flatMap(/** @returns {Fact[]} */ (series, index) => {
        const { min, max } = readings[index] || { min: null, max: null };

        return max === null && plot.isMemory ? [] : [[
            plot.isMemory ? element('span', '', swatch(series.colour), series.title) : 'Value',
            min === max ? format(max) : `${format(min)} to ${format(max)}`,
        ]];
    });

    facts.push(['Time', formatTime(timeAt(x), timeAt(1) - timeAt(0))]);
    return card(plot.series[0].colour, plot.title, plot.isMemory ? '' : 'counter', facts);
}

/**
 * The nearest match beside the pointer, since a column with a match shows only that.
 * @param {Lane} lane
 * @param {number} track
 * @param {number} x
 */
function matchAt(lane, track, x) {
    const time = timeAt(x + 0.5);
    const slack = POINTER_SLACK * (timeAt(1) - timeAt(0));
    const distance = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end, 0);

    return [...lane.found, ...lane.kept].filter((item) => item.track === track)
        .map((item) => item.span).concat(spansBetween(lane, track, time - slack, time + slack))
        .filter((span) => span.matches && distance(span) <= slack)
        .sort((a, b) => Number(a.count > 1) - Number(b.count > 1) || distance(a) - distance(b))[0];
}

/**
 * The spans in a pixel, or failing that, the nearest one beside it.
 * @param {Lane} lane
 * @param {number} track
 * @param {number} x
 */
function spansAt(lane, track, x) {
    const time = timeAt(x + 0.5);
    const pixel = timeAt(1) - timeAt(0);
    const within = spansBetween(lane, track, time - pixel / 2, time + pixel / 2);
    const wide = lane.kept.filter((item) => item.track === track).map((item) => item.span)
        .concat(within)
        .find((span) => span.count === 1 && span.busy >= NARROWEST_BOX * pixel &&
            span.start <= time && time <= span.end);
    const distance = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end);

    if (wide || within.length) {
        return wide ? [wide] : within;
    }
    return spansBetween(lane, track, time - POINTER_SLACK * pixel, time + POINTER_SLACK * pixel)
        .sort((a, b) => distance(a) - distance(b)).slice(0, 1);
}

/**
 * @param {Position} position on the plot
 * @returns {{item: Item | null, content: Content[]} | null}
 */
function pick({ x, y }) {
    const band = bandsInSight().find((other) => topOf(other) + other.height > y);
    const down = band ? y - topOf(band) : 0;

    if (!band?.lane) {
        return band?.plot ? { item: null, content: describePlot(band.plot, x) } : null;
    }
    const { lane } = band;
    const tracks = band.rows
        .filter((row) => down >= row.top && down <= row.top + row.height)
        .map((row) => row.track).reverse();
    const stall = flaggedStalls(lane, byId('plot').clientWidth)
        .find((flag) => Math.abs(flag.x - x) <= STALL_FLAG_SIZE && down <= 2 * STALL_FLAG_SIZE);

    if (stall) {
        return { item: stall.item, content: describeItem(stall.item) };
    }
    for (const track of [...tracks, Track.GAPS]) {
        const match = view.searching && matchAt(lane, track, x);
        const spans = match ? [match] : spansAt(lane, track, x);

        if (spans.length) {
            const span = spans.reduce((most, other) => (other.busy > most.busy ? other : most));
            const item = { lane, track, span };

            return {
                item,
                content: spans.length > 1 ? describeMany(lane, track, spans) : describeItem(item),
            };
        }
    }
    return null;
}

/**
 * @param {Content[] | undefined} content nothing hides it
 * @param {{clientX: number, clientY: number}} [pointer]
 */
function showTooltip(content, pointer = { clientX: 0, clientY: 0 }) {
    const tooltip = byId('tooltip');
    const beside = (/** @type {number[]} */ ...[at, size, limit]) =>
        `${Math.max(at + 16 + size > limit ? at - 12 - size : at + 16, 0)}px`;

    tooltip.hidden = !content;
    if (content) {
        fill(tooltip, ...content);
        tooltip.style.left = '0';
        tooltip.style.left = beside(pointer.clientX, tooltip.offsetWidth, innerWidth);
        tooltip.style.top = beside(pointer.clientY, tooltip.offsetHeight, innerHeight);
    }
}
