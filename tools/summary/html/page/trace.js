// Unpacks the page's data, which timeline_json.c wrote, into lanes, tracks and spans.
'use strict';

// As enum track_kind.
const Track = {
    THREADS: 0, OFF_CPU: 1, GAPS: 2, LOCKS: 3, HOLDS: 4, CALLS: 5, INNER_CALLS: 6, CROSSED: 7,
    MARKS: 8, PHASES: 9,
};

// As enum span_flag, with the three that say how a span is packed.
const Flag = {
    OPEN_START: 1, OPEN_END: 2, CLIPPED: 4, FAILED: 8, MIXED: 16, TEXT: 32, TASK: 64,
    PAYLOAD: 128, GROUP: 256, NOTE: 512, PLACE: 1024, SPREAD: 2048,
};

// As enum slowest_kind.
const Slowest = { PHASE: 0, LOCK: 1, CALL: 2, UNFINISHED: 3 };

// The colour and the title of each kind.
const MEMORY_SERIES = new Map(
    [['live', ['name-3', 'live']], ['heap', ['name-1', 'heap']], ['rss', ['name-5', 'RSS']]]);

/** @type {PageData} */
const page = JSON.parse(byId('data').textContent || '');

const trace = {
    from: 0,
    to: 1,
    /** The server has read about this far. */
    reached: 1,
    isDone: !page.is_served,
    isLive: false,
    program: '',
    /** @type {Report | null} the figures of the whole trace, once they are known */
    report: null,
    /** @type {Map<number, Lane>} by the number of the band */
    lanesById: new Map(),
    /** @type {Map<number, Series>} */
    seriesById: new Map(),
    /** @type {Lane[]} */
    lanes: [],
    /** @type {Plot[]} */
    plots: [],
    /** @type {Map<string, Item[]>[]} for each of Slowest, by name */
    slowest: [],
    hiddenThreads: 0,
    hiddenReadings: 0,
    /** It changes whenever the whole trace's data does. */
    version: 0,
};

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
 * @param {number} busy its duration
 * @returns {Span}
 */
function makeSpan(name, start, busy, flags = 0, note = '', place = '') {
    const end = start + busy;

    return { name, start, end, reach: end, busy, count: 1, flags, note, place, matches: true };
}

/**
 * A note's lines of "key=value", and its free text under the empty key. See note.h.
 * @param {Span} span
 * @returns {Map<string, string>}
 */
function fieldsOf({ note }) {
    const text = note.search(/(^|\n)=/);
    const lines = (text < 0 ? note : note.slice(0, text)).split('\n').filter(Boolean);
    const fields = new Map(lines.map((line) => {
        const [key] = line.split('=', 1);

        return [key, line.slice(key.length + 1)];
    }));

    return text < 0 ? fields : fields.set('', note.slice(note.indexOf('=', text) + 1));
}

/**
 * @param {PackedTrack} packed
 * @param {string[]} strings
 * @param {Name[]} table the names of those strings, as far as they are known
 */
function unpackSpans({ spans: numbers, notes }, strings, table) {
    const spans = [];
    let isOrdered = true;
    let reach = 0;

    for (let i = 0, noted = 0, start = 0; i < numbers.length;) {
        const name = numbers[i + 2];

        isOrdered = isOrdered && numbers[i] >= 0;
        start += numbers[i];
        table[name] = table[name] || nameOf(strings[name]);
        const span = makeSpan(table[name], start, numbers[i + 1], numbers[i + 3]);

        i += 4;
        if (span.flags & Flag.PLACE) {
            span.place = strings[numbers[i++]];
        }
        if (span.flags & Flag.GROUP) {
            span.count = numbers[i++];
            span.busy = numbers[i++];
        }
        if (span.flags & Flag.NOTE) {
            span.note = notes[noted++];
        }
        spans.push(span);
    }
    for (const span of isOrdered ? spans : spans.sort((a, b) => a.start - b.start)) {
        reach = Math.max(reach, span.end);
        span.reach = reach;
    }
    return spans;
}

/** @param {PackedBand} packed */
function unpackPoints({ cell_ns: cell, points: numbers = [] }) {
    const points = [];

    for (let i = 0, time = 0; i < numbers.length; i += cell ? 5 : 2) {
        const last = numbers[i + 1];
        const [min, max, count] = cell ? numbers.slice(i + 2, i + 5) : [last, last, 1];

        time += numbers[i];
        points.push({ time, last, min, max, count });
    }
    return points;
}

/**
 * What each band of a timeline holds of the time between `from` and `to`.
 * @param {PackedTimeline} timeline
 * @param {number} from
 * @param {number} to
 * @returns {[PackedBand, Detail][]}
 */
function unpackDetails({ bands: packedBands, strings }, from, to) {
    /** @type {Name[]} */
    const table = new Array(strings.length);

    return packedBands.map((packed) => [packed, {
        from,
        to,
        cell: packed.cell_ns,
        tracks: new Map((packed.tracks || []).map(
            (track) => [track.kind, unpackSpans(track, strings, table)])),
        points: unpackPoints(packed),
    }]);
}

/**
 * A lane keeps its identity, and what the user has done with it, when more of the trace comes.
 * @param {PackedBand} packed
 * @param {Detail} whole
 */
function takeLane(packed, whole) {
    const lives = whole.tracks.get(Track.THREADS) || [];
    const lane = trace.lanesById.get(packed.id) || {
        part: null, found: [], folded: false, pinned: false, hidden: false, scale: 1,
    };

    trace.lanesById.set(packed.id, Object.assign(lane, {
        id: packed.id,
        name: packed.name,
        pid: packed.pid,
        tid: packed.tid,
        hasCpu: packed.has_cpu,
        threadCount: packed.thread_count,
        hiddenSpans: packed.hidden_spans,
        usedTracks: [...new Set([...packed.used_tracks, ...whole.tracks.keys()])]
            .sort((a, b) => a - b),
        alive: lives.reduce((sum, life) => sum + life.busy, 0),
        whole,
        shown: lane.part || whole,
        kept: [],
    }));
}

/**
 * Each counter is a plot. A process's memory series share one, and so its scale.
 * @param {PackedBand} packed
 * @param {Detail} whole
 */
function takeSeries({ id, kind, name, pid, host, process, end_ns: end, in_bytes: inBytes }, whole) {
    const known = trace.seriesById.get(id);
    const isMemory = kind !== 'counter';
    const [colour, title] = MEMORY_SERIES.get(kind) || ['name-0', name];

    if (known) {
        Object.assign(known, { end, whole, shown: known.part || whole });
        return;
    }
    const series = { id, kind, title, colour, process, end, whole, shown: whole, part: null };
    const shared = trace.plots.find(
        (plot) => isMemory && plot.isMemory && plot.pid === pid && plot.host === host);

    trace.seriesById.set(id, series);
    if (shared) {
        const kinds = [...MEMORY_SERIES.keys()];

        shared.series.push(series);
        shared.series.sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
    } else {
        trace.plots.push({
            id, title: isMemory ? 'memory' : title, pid, host, isMemory, inBytes, series: [series],
            pinned: false, hidden: false, scale: 1,
        });
    }
}

/**
 * A process that calls exec has series for each program, which end where the next one's begin.
 * @param {Plot} plot
 */
function endAtExec({ series }) {
    const startOf = (/** @type {Series} */ { whole }) => whole.points[0]?.time ?? Infinity;
    const starts = new Map(series.map(({ process }) => [
        process, Math.min(...series.filter((one) => one.process === process).map(startOf)),
    ]));

    for (const one of series) {
        const own = starts.get(one.process) ?? Infinity;

        one.end = Math.min(one.end, ...[...starts.values()].filter((start) => start > own));
    }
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
function spansBetween(lane, track, from, to, detail = lane.shown) {
    const spans = detail.tracks.get(track) || [];

    return spans
        .slice(firstWhere(spans, (span) => span.reach >= from),
            firstWhere(spans, (span) => span.start > to))
        .filter((span) => span.end >= from);
}

/**
 * The server may send an instance many times, so instances are told apart by what they are.
 * @param {Item | null | undefined} a
 * @param {Item | null | undefined} b
 */
function isSameItem(a, b) {
    return a === b || Boolean(a && b && a.lane === b.lane && a.track === b.track &&
        a.span.name === b.span.name && a.span.start === b.span.start &&
        a.span.end === b.span.end && a.span.count === b.span.count && a.span.note === b.span.note);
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

/**
 * @param {PackedInstance} instance
 * @param {string} name
 * @returns {Item[]} none if its thread has no lane
 */
function unpackInstance({ band, track, start, duration, flags, note, place }, name) {
    const lane = trace.lanesById.get(band);

    return lane
        ? [{ lane, track, span: makeSpan(nameOf(name), start, duration, flags, note, place) }] : [];
}

/** @param {Overview} overview the page's own data, or the server's latest */
function takeOverview(overview) {
    const { timeline, from, to, report } = overview;

    report?.summary.phases.forEach((phase) => nameOf(phase.name));
    Object.assign(trace, {
        from,
        to: Math.max(to, from + 1),
        reached: overview.reached === undefined || overview.reached >= to
            ? Infinity : overview.reached,
        isDone: overview.is_done ?? true,
        isLive: overview.is_live ?? false,
        program: overview.program || '',
        report: report || trace.report,
        hiddenThreads: timeline.hidden_threads,
        hiddenReadings: timeline.hidden_readings,
        slowest: Object.keys(Slowest).map(() => new Map()),
        version: trace.version + 1,
    });
    for (const [packed, whole] of unpackDetails(timeline, -Infinity, Infinity)) {
        (packed.kind === 'lane' ? takeLane : takeSeries)(packed, whole);
    }
    trace.lanes = [...trace.lanesById.values()];
    trace.plots.sort((a, b) => Number(b.isMemory) - Number(a.isMemory) || a.id - b.id)
        .forEach(endAtExec);
    for (const { kind, name, instances } of overview.slowest) {
        trace.slowest[kind].set(name,
            instances.flatMap((instance) => unpackInstance(instance, name)).map(placeInstance));
    }
}

/**
 * The lane that shows a thread at that time, unless it is one of many in a group.
 * @param {{pid: Figure, tid: Figure}} thread
 * @param {number} time
 */
function laneOf({ pid, tid }, time) {
    const ending = `(pid ${pid}, tid ${tid})`;

    return trace.lanes.find((lane) => spansBetween(lane, Track.THREADS, time, time, lane.whole)
        .some((life) => life.note.endsWith(ending))) ||
        trace.lanes.find((lane) => lane.pid === pid && lane.tid === tid);
}
