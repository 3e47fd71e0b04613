// The range that the tables are of. The server sums it up; a page in a file works it out from its
// spans, as far as they go.
'use strict';

const ranging = {
    /** @type {AbortController | null} of the request for tables that is under way */
    fetching: null,
    /** When the figures of a trace that is being written may be asked for again. */
    due: 0,
};

/**
 * The part of a span that lies in the range. For a group, that is an estimate.
 * @param {Span} span
 * @param {[number, number]} range
 */
function partInRange({ start, end, busy, count }, [from, to]) {
    const inside = Math.min(end, to) - Math.max(start, from);
    const share = end > start ? inside / (end - start) : 1;

    return count > 1 ? { busy: busy * share, count: count * share } : { busy: inside, count };
}

/**
 * @template K
 * @param {Map<K, Total>} totals
 * @param {K} key
 * @param {string} name
 */
function totalOf(totals, key, name) {
    const total = totals.get(key) || {
        name, count: 0, busy: 0, inner: 0, grouped: 0, durations: [], slowest: null,
        children: new Map(), path: [name],
    };

    totals.set(key, total);
    return total;
}

/**
 * @param {Total} total
 * @param {Item} item
 * @param {[number, number]} range
 */
function addToTotal(total, item, range, countsTime = true) {
    const { busy, count } = partInRange(item.span, range);

    total.count += count;
    total.busy += countsTime ? busy : 0;
    if (item.span.count > 1) {
        total.grouped += count;
    } else if (hasDuration(item.span)) {
        total.durations.push(busy);
        if (!total.slowest || busy > partInRange(total.slowest.span, range).busy) {
            total.slowest = item;
        }
    }
    return busy;
}

/**
 * The entry one level up that a span lies in. Among groups that is a guess, which keeps to the
 * paths that the whole trace has.
 * @param {{span: Span, total: Total}[]} level
 * @param {Span} span
 * @param {Set<string>} edges
 */
function parentOf(level, span, edges) {
    const around = level.slice(firstWhere(level, (one) => one.span.reach >= span.start),
        firstWhere(level, (one) => one.span.start > span.end));
    const fit = (/** @type {Span} */ outer) =>
        Number(outer.count === 1 && outer.start <= span.start && outer.end >= span.end) * 2 +
        Number(edges.has(`${outer.name.text}\0${span.name.text}`));

    return (around.length > 1
        ? around.sort((a, b) => fit(b.span) - fit(a.span) || b.span.busy - a.span.busy)
        : around)[0]?.total;
}

/** @param {[number, number]} range */
function sumPhases(range) {
    /** @type {Map<string, Total>[]} */
    const [flat, roots] = [new Map(), new Map()];
    /** @type {string[]} */
    const path = [];
    const edges = new Set((trace.report?.summary.tree || []).map(({ name, depth }) => {
        path[depth] = name;
        return `${path[depth - 1]}\0${name}`;
    }));

    for (const lane of trace.lanes) {
        /** @type {{span: Span, total: Total}[]} */
        let level = [];

        for (const track of lane.usedTracks.filter((kind) => kind >= Track.PHASES)) {
            const above = level;

            level = spansBetween(lane, track, ...range).map((span) => {
                const name = span.name.text;
                const parent = parentOf(above, span, edges);
                const total = totalOf(parent?.children || roots, name, name);
                const busy = addToTotal(total, { lane, track, span }, range);

                addToTotal(totalOf(flat, name, name), { lane, track, span }, range,
                    !parent?.path.includes(name));
                totalOf(flat, name, name).inner -= parent?.path.includes(name) ? busy : 0;
                if (parent) {
                    total.path = total.path.length > 1 ? total.path : [...parent.path, name];
                    parent.inner += busy;
                    totalOf(flat, parent.name, parent.name).inner += busy;
                }
                return { span, total };
            });
        }
    }
    /** @type {(totals: Map<string, Total>) => Total[]} */
    const inOrder = (totals) => [...totals.values()].sort((a, b) => b.busy - a.busy)
        .flatMap((total) => [total, ...inOrder(total.children)]);

    return { flat: inOrder(flat), tree: inOrder(roots) };
}

/**
 * @param {number[]} tracks
 * @param {[number, number]} range
 * @param {(span: Span) => boolean} isWanted
 */
function sumTracks(tracks, range, isWanted = () => true) {
    /** @type {Map<Name, Total>} */
    const totals = new Map();

    for (const lane of trace.lanes) {
        for (const track of tracks) {
            for (const span of spansBetween(lane, track, ...range).filter(isWanted)) {
                addToTotal(totalOf(totals, span.name, span.name.text), { lane, track, span },
                    range);
            }
        }
    }
    return [...totals.values()].sort((a, b) => b.busy - a.busy || b.count - a.count);
}

/**
 * Durations are not known where some of them are in groups.
 * @param {Total} total
 * @param {number} share from 0 to 1
 */
function percentile({ durations, grouped }, share) {
    return grouped || !durations.length
        ? null : Float64Array.from(durations).sort()[Math.ceil(durations.length * share) - 1];
}

/** @type {Object<string, [(total: Total) => Figure, (value: Figure) => string]>} */
const RANGE_COLUMNS = {
    Count: [(total) => Math.round(total.count), formatCount],
    Elapsed: [(total) => total.busy, formatDuration],
    Self: [(total) => Math.max(total.busy - total.inner, 0), formatDuration],
    Median: [(total) => percentile(total, 0.5), formatDuration],
    Max: [(total) => percentile(total, 1), formatDuration],
};

/**
 * @param {string} tab
 * @param {Column} first
 * @param {Total[]} totals
 * @param {Object<string, string>} headings each with its key in RANGE_COLUMNS
 * @returns {Table[]}
 */
function rangeTable(tab, first, totals, headings) {
    const columns = Object.values(headings).map((key) => RANGE_COLUMNS[key]);
    const grouped = Math.round(totals.reduce((sum, total) => sum + total.grouped, 0));
    const rows = totals.map((total) => {
        const figures = columns.map(([value]) => value(total));

        return {
            name: total.name,
            cells: [total.path.slice(-4).join(' › '), ...figures.map((figure, i) =>
                `${total.grouped && figure !== null ? '≈ ' : ''}${columns[i][1](figure)}`)],
            figures: [null, ...figures],
            activate: () => (total.slowest
                ? goTo(total.slowest, total.busy ? [['Rank', 'slowest in the range']] : [])
                : listInstances(total.name)),
        };
    });

    return totals.length ? [{
        tab,
        rows,
        total: rows.length,
        columns: [first, ...Object.keys(headings).map(
            /** @returns {Column} */ (heading) => ({ heading, kind: 'figure' }))],
        warning: grouped ? `≈ marks an estimate: about ${formatCount(grouped)} of these events ` +
            'are aggregated in this page. evlog-view has exact figures for any range.' : '',
    }] : [];
}

/**
 * @param {Report} whole
 * @param {[number, number]} range
 * @returns {Report}
 */
function reportFromSpans(whole, range) {
    const { flat, tree } = sumPhases(range);
    const ofPhases =
        { Count: 'Count', Elapsed: 'Elapsed', Self: 'Self', Median: 'Median', Max: 'Max' };
    const named = (/** @type {string} */ heading, colour = '') =>
        /** @type {Column} */ ({ heading, kind: 'name', colour });
    const marks = (/** @type {number} */ flag) => sumTracks([Track.MARKS], range,
        (span) => (span.flags & (Flag.TEXT | Flag.TASK)) === flag);
    const own = [
        ...rangeTable('Phases', named('Phase'), flat, ofPhases),
        ...rangeTable('Paths', named('Path'), tree.length > flat.length ||
            tree.some(({ path }) => path.length > 1) ? tree : [], ofPhases),
        ...rangeTable('Locks', named('Lock', 'lock'), sumTracks([Track.LOCKS], range),
            { 'Waits': 'Count', 'Waited': 'Elapsed', 'Longest wait': 'Max' }),
        ...rangeTable('Calls', named('Call', 'call'),
            sumTracks([Track.CALLS, Track.INNER_CALLS], range),
            { Calls: 'Count', Time: 'Elapsed', Median: 'Median', Max: 'Max' }),
        ...rangeTable('Messages', named('Message'), marks(0), { Count: 'Count' }),
        ...rangeTable('Messages', named('Text'), marks(Flag.TEXT), { Count: 'Count' }),
    ];
    const others = whole.tables.filter(({ tab }) =>
        !/^(Phases|Paths|Locks|Calls|Messages)$/.test(tab))
        .map((table) => ({
            ...table,
            warning: 'This is of the whole trace. evlog-view has it for any range.',
        }));

    return {
        tables: [...own, ...others],
        isEstimated: tree.some((total) => total.grouped),
        summary: {
            ...whole.summary,
            flames: [],
            tree: tree.map((total) => ({
                name: total.name,
                depth: total.path.length - 1,
                count: Math.round(total.count),
                total_ns: total.busy,
                cpu_ns: null,
                alloc_bytes: null,
                p50_ns: percentile(total, 0.5),
                max_ns: percentile(total, 1),
                slowest: null,
                item: total.slowest,
            })),
        },
    };
}

/** @param {[number, number] | null} range */
async function fetchReport(range) {
    const fetching = new AbortController();
    const started = performance.now();

    ranging.fetching = fetching;
    try {
        const { report } = await ask('tables', range ? { from: range[0], to: range[1] } : {},
            fetching.signal, ({ progress }) => drawer.report ||
                showReport(null, `Summing up… ${Math.floor(progress * 100)}%`));

        if (!range && !trace.isDone) {
            trace.report = report;
            findStalls();
            trimLegend();
            showHeader();
        }
        showReport(range ? report : trace.report);
    } catch (error) {
        if (!fetching.signal.aborted) {
            showReport(null, /** @type {Error} */ (error).message);
        }
    }
    ranging.due = performance.now() + 2000 + 4 * (performance.now() - started);
    ranging.fetching = ranging.fetching === fetching ? null : ranging.fetching;
}

/** For when more of the trace has come. A range's figures stay as they are. */
function refreshReport() {
    if (view.range) {
        return;
    }
    showReport(trace.report, trace.isDone ? 'There are no tables, since the reading failed.'
        : 'The tables come when the whole trace has been read. Drag over a range for its tables.');
    if (trace.isLive && !ranging.fetching && performance.now() >= ranging.due) {
        fetchReport(null);
    }
}

/** @param {[number, number] | null} times */
function chooseRange(times) {
    const clamp = (/** @type {number} */ time) =>
        Math.round(Math.min(Math.max(time, trace.from), trace.to));

    view.range = times && [clamp(Math.min(...times)), clamp(Math.max(...times))];
    ranging.fetching?.abort();
    byId('chosen').hidden = !view.range;
    if (!view.range) {
        refreshReport();
        return;
    }
    const [from, to] = view.range;
    const time = (/** @type {number} */ ns) => formatTime(ns, (to - from) / 200, to);

    fill(byId('chosen-text'),
        `Tables of ${time(from)} – ${time(to)} (${formatDuration(to - from)})`);
    byId('chosen-text').title = `--from ${formatOptionTime(from)} --to ${formatOptionTime(to)}`;
    if (page.is_served) {
        showReport(null, 'Summing up…');
        fetchReport(view.range);
    } else if (trace.report) {
        showReport(reportFromSpans(trace.report, view.range));
    }
}
