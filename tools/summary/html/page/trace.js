// Unpacks the page's data, which timeline_json.c wrote, into lanes, tracks and spans.
'use strict';

// As enum track_kind.
const Track = {
    THREADS: 0, OFF_CPU: 1, GAPS: 2, LOCKS: 3, CALLS: 4, INNER_CALLS: 5, MARKS: 6, PHASES: 7,
};

// As enum span_flag, and then the two that say how a span is packed.
const Flag = {
    OPEN_START: 1, OPEN_END: 2, CLIPPED: 4, FAILED: 8, MIXED: 16, TEXT: 32, TASK: 64,
    PAYLOAD: 128, GROUP: 256, NOTE: 512,
};

/** @type {PageData} */
const page = JSON.parse(byId('data').textContent || '');
const summary = page.summary;

/** @type {Map<string, Name>} */
const names = new Map();

/**
 * Names take the colours in turn, so the first to be asked for differ the most.
 * @param {string} text
 * @returns {Name}
 */
function nameOf(text) {
    const name = names.get(text) || {
        text,
        label: visible(text.slice(0, 200)),
        colour: NAME_COLOURS[names.size % NAME_COLOURS.length],
        matches: true,
    };

    names.set(text, name);
    return name;
}

/**
 * @param {Name} name
 * @param {number} start
 * @param {number} duration
 * @returns {Span}
 */
function makeSpan(name, start, duration, flags = 0, note = '') {
    const end = start + duration;

    return { name, start, end, reach: end, busy: duration, count: 1, flags, note, matches: true };
}

/**
 * @param {PackedTrack} packed
 * @param {Name[]} table
 */
function unpackSpans({ spans: numbers, notes }, table) {
    const spans = [];

    for (let i = 0, noted = 0, start = 0, reach = 0; i < numbers.length;) {
        start += numbers[i];
        const span = makeSpan(table[numbers[i + 2]], start, numbers[i + 1], numbers[i + 3]);

        i += 4;
        if (span.flags & Flag.GROUP) {
            span.count = numbers[i++];
            span.busy = numbers[i++];
        }
        if (span.flags & Flag.NOTE) {
            span.note = notes[noted++];
        }
        reach = Math.max(reach, span.end);
        span.reach = reach;
        spans.push(span);
    }
    return spans;
}

/**
 * @param {PackedLane} packed
 * @param {Name[]} table
 * @returns {Lane}
 */
function unpackLane(packed, table) {
    const tracks = new Map(packed.tracks.map((track) => [track.kind, unpackSpans(track, table)]));
    const lives = tracks.get(Track.THREADS) || [];

    return {
        name: packed.name,
        pid: packed.pid,
        tid: packed.tid,
        hasCpu: packed.has_cpu,
        cell: packed.cell_ns,
        threadCount: lives.reduce((sum, life) => sum + life.count, 0),
        alive: lives.reduce((sum, life) => sum + life.busy, 0),
        tracks,
        kept: [],
        folded: false,
    };
}

/**
 * @param {PackedSeries} packed
 * @returns {Series}
 */
function unpackSeries({ kind, name, pid, end_ns: end, cell_ns: cell, points: numbers }) {
    const points = [];

    for (let i = 0, time = 0; i < numbers.length; i += cell ? 5 : 2) {
        const last = numbers[i + 1];
        const [min, max, count] = cell ? numbers.slice(i + 2, i + 5) : [last, last, 1];

        time += numbers[i];
        points.push({ time, last, min, max, count });
    }
    const colours = { counter: 'name-0', live: 'name-3', heap: 'name-1', rss: 'name-5' };
    const titles = { counter: name, live: 'live', heap: 'heap', rss: 'RSS' };

    return { kind, title: titles[kind], pid, end, cell, points, colour: colours[kind] };
}

/**
 * Each counter is a plot. A process's memory series share one, and so its scale.
 * @param {Series[]} allSeries
 */
function groupPlots(allSeries) {
    /** @type {Map<Series | number, Plot>} */
    const plots = new Map();

    for (const series of allSeries) {
        const inBytes = series.kind !== 'counter';
        const key = inBytes ? series.pid : series;
        const title = inBytes ? 'memory' : series.title;
        const plot = plots.get(key) ||
            { title, pid: series.pid, inBytes, series: [], min: 0, max: -Infinity };

        plot.series.push(series);
        for (const point of series.points) {
            plot.min = Math.min(plot.min, point.min);
            plot.max = Math.max(plot.max, point.max);
        }
        plots.set(key, plot);
    }
    return [...plots.values()];
}

/**
 * The index of the first item that passes a test which all later ones pass too.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} test
 */
function firstWhere(items, test) {
    let low = 0;

    for (let high = items.length; low < high;) {
        const middle = (low + high) >> 1;

        if (test(items[middle])) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/**
 * @param {Lane} lane
 * @param {number} track
 * @param {number} from
 * @param {number} to
 */
function spansBetween(lane, track, from, to) {
    const spans = lane.tracks.get(track) || [];

    return spans
        .slice(firstWhere(spans, (span) => span.reach >= from),
            firstWhere(spans, (span) => span.start > to))
        .filter((span) => span.end >= from);
}

/**
 * The lane's own span for an instance. One that lies in a group there is kept beside the groups.
 * @param {Item} item
 * @returns {Item}
 */
function placeInstance(item) {
    const { lane, track, span } = item;
    const isSame = (/** @type {Span} */ other) => other.count === 1 && other.name === span.name &&
        other.start === span.start && other.end === span.end;
    const own = spansBetween(lane, track, span.start, span.start).find(isSame);
    const kept = lane.kept.find((other) => other.track === track && isSame(other.span));

    if (!own && !kept) {
        lane.kept.push(item);
    }
    return kept || { lane, track, span: own || span };
}

function unpackTrace() {
    const { timeline } = page;

    summary.phases.forEach((phase) => nameOf(phase.name));
    const table = timeline.names.map(nameOf);
    const lanes = timeline.lanes.map((lane) => unpackLane(lane, table));

    /** @param {PackedSlowest[]} rows */
    const unpackSlowest = (rows) => new Map(rows.map(({ name, instances }) => [
        name,
        instances.map((instance) => placeInstance({
            lane: lanes[instance.lane],
            track: instance.track,
            span: makeSpan(nameOf(name), instance.start_ns, instance.duration_ns, instance.flags,
                instance.note || ''),
        })),
    ]));

    return {
        from: summary.from_ns,
        to: summary.from_ns + Math.max(summary.elapsed_ns, 1),
        lanes,
        plots: groupPlots(timeline.series.map(unpackSeries)),
        slowest: {
            phases: unpackSlowest(page.slowest.phases),
            locks: unpackSlowest(page.slowest.locks),
            calls: unpackSlowest(page.slowest.calls),
        },
    };
}

const trace = unpackTrace();

/**
 * The lane that shows a thread at that time, unless it is one of many in a group.
 * @param {{pid: Figure, tid: Figure}} thread
 * @param {number} time
 */
function laneOf({ pid, tid }, time) {
    const ending = `(pid ${pid}, tid ${tid})`;

    return trace.lanes.find((lane) =>
        spansBetween(lane, Track.THREADS, time, time).some((life) => life.note.endsWith(ending)));
}
