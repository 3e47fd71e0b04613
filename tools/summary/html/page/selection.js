// Selects things, and takes the timeline to them.
'use strict';

const MOST_HOLDERS_LISTED = 4;

/** @param {Content[] | null} content */
function showSelection(content) {
    Object.assign(view, { selected: null, link: null, marker: null, flow: [], related: [] });
    byId('selection').hidden = !content;
    fill(byId('selection'), ...(content || []));
    redraw();
}

/**
 * The holds that a lock wait waited for, the longest first.
 * @param {Item} item
 */
function holdsBehind({ lane: own, span: wait }) {
    const lockAddress = fieldsOf(wait).get('address');
    const overlap = (/** @type {Span} */ hold) =>
        Math.min(hold.end, wait.end) - Math.max(hold.start, wait.start);

    return trace.lanes.filter((lane) => lane.pid === own.pid || lane.threadCount > 1)
        .flatMap((lane) => spansBetween(lane, Track.HOLDS, wait.start, wait.end)
            .filter((span) => (overlap(span) > 0 || !wait.busy) &&
                fieldsOf(span).get('address') === lockAddress)
            .map((span) => ({ lane, track: Track.HOLDS, span })))
        .sort((a, b) => overlap(b.span) - overlap(a.span)).slice(0, MOST_HOLDERS_LISTED);
}

/**
 * @param {Item} hold
 * @returns {Fact}
 */
function holderFact(hold) {
    const phase = phasesAround(hold).pop();

    return ['Held by', element('span', '',
        button('link', () => goTo(hold), threadAt(hold.lane, hold.span.start)),
        `${phase ? `, in ${phase.name.label}` : ''}, ` + (hasDuration(hold.span)
            ? `for ${formatDuration(hold.span.busy)}` : 'which never released it'))];
}

/** The server's detail may come after the click, and with it the holds and the phases around. */
function refreshSelection() {
    const { selected, selectedFacts, link } = view;

    if (selected) {
        select(selected, selectedFacts);
        view.link = link;
    }
}

/**
 * @param {Item | null} item
 * @param {Fact[]} facts
 */
function select(item, facts = []) {
    if (!item) {
        showSelection(null);
        return;
    }
    const { track, span } = item;
    const holds = track === Track.LOCKS && span.count === 1 ? holdsBehind(item) : [];
    const flow = span.flags & Flag.TASK && span.note ? flowOf(item) : [];
    const around = phasesAround(item).map(({ name }) => name.label);
    /** @type {Fact[]} */
    const more = around.length ? [['Inside', around.join(' › ')]] : [];

    if (track === Track.LOCKS && !holds.length && !fieldsOf(span).has('holder')) {
        more.push(['Held by', 'no thread that the trace shows holding it meanwhile']);
    }
    if (flow.length && (flow[0].event !== 'begin' || flow[flow.length - 1].event !== 'end')) {
        more.push(['Steps', 'the line joins only those that are drawn one by one']);
    }
    showSelection([
        ...describeItem(item, [...facts, ...holds.map(holderFact)], more),
        element('p', 'actions', button('', () => goTo(item, facts), 'Zoom to it'), ...span.name.text
            ? [button('', () => listInstances(span.name.text), 'List all')] : []),
    ]);
    Object.assign(view, { selected: item, selectedFacts: facts, related: holds, flow });
}

/**
 * @param {Item} item
 * @param {Fact[]} [facts]
 */
function goTo(item, facts) {
    select(item, facts);
    showAround(item.span.start, item.span.end);
    revealLane(item.lane, item.track);
}

/**
 * Selects an item, and moves the view no more than it takes to make it out.
 * @param {Item} item
 */
function stepTo(item) {
    const { start, end } = item.span;
    const length = view.to - view.from;

    select(item);
    if (end > start && end - start < length / 200) {
        showRange(start - (end - start) * 10, end + (end - start) * 10);
    } else if (start < view.from || start > view.to - length / 20) {
        showRange(start - length / 4, start + length * 3 / 4);
    }
    revealLane(item.lane, item.track);
}

/** @param {number} direction 1 or -1 */
function selectNeighbour(direction) {
    if (!view.selected) {
        return;
    }
    const { lane, track, span: current } = view.selected;
    const spans = lane.shown.tracks.get(track) || [];
    const index = spans.findIndex((span) => isSameItem({ lane, track, span }, view.selected));
    const span = spans[direction +
        (index >= 0 ? index : firstWhere(spans, (other) => other.reach >= current.start))];

    if (span) {
        stepTo({ lane, track, span });
    }
}

/**
 * Goes to the slowest instance, or from one of them to the next.
 * @param {string} name
 * @param {Item[]} instances
 */
function goToSlowest(name, instances) {
    const rank = (instances.findIndex((item) => isSameItem(item, view.selected)) + 1) %
        instances.length;

    if (instances.length) {
        goTo(instances[rank], hasDuration(instances[rank].span) ? [['Rank', rankText(rank)]] : []);
        return;
    }
    showSelection([
        ...card(nameOf(name).colour, name, '', []),
        element('p', 'muted', 'The page has no timed instance or wait to go to.'),
        element('p', 'actions', button('', () => listInstances(name), 'List all')),
    ]);
}

/** @param {number} rank from 0 */
function rankText(rank) {
    return `${['', '2nd ', '3rd '][rank] ?? `${rank + 1}th `}slowest`;
}

/** @param {PhaseRow} row of the tree */
function goToSlowestOnPath({ name, slowest, depth, max_ns: duration, item }) {
    if (item) {
        goTo(item, [['Rank', 'slowest on this path']]);
    } else if (slowest) {
        goToPath({
            ...slowest, kind: 0, name, number: String(depth), start: slowest.start_ns,
            end: slowest.start_ns + (duration || 0),
        });
    } else {
        goToSlowest(name, trace.slowest[Slowest.UNFINISHED].get(name) || []);
    }
}

/**
 * The shortest instance on a lane that passes a test and has begun by that time. The server is
 * asked unless the page has one that is just that long.
 * @param {Lane} lane
 * @param {number} start
 * @param {number} end
 * @param {(item: Item) => boolean} isWanted
 */
async function findInstance(lane, start, end, isWanted) {
    const among = (/** @type {Detail} */ detail) => [...detail.tracks.keys()].flatMap((track) =>
        spansBetween(lane, track, start, start, detail).map((span) => ({ lane, track, span })))
        .concat(lane.kept).filter((item) => item.span.start <= start && item.span.end >= end &&
            isWanted(item)).sort((a, b) => a.span.busy - b.span.busy)[0];
    const known = among(lane.whole);

    if (!page.is_served || (known?.span.start === start && known.span.end === end)) {
        return known;
    }
    const answer = await ask('window', { from: start, to: start + 1, bands: lane.id })
        .catch(showProblem);

    return answer ? among(unpackDetails(answer.timeline, start, start + 1)[0][1]) : known;
}

/**
 * A range may have cut the instance short, so the whole of it is looked for.
 * @param {Link} link
 */
async function goToPath({ name, pid, tid, start, end, number: depth }) {
    const lane = laneOf({ pid, tid }, start);

    if (!lane) {
        showSelection(card(nameOf(name).colour, name, 'its thread has no lane of its own',
            [['Duration', formatDuration(end - start)], ['Start', formatTime(start, 1)]]));
        showAround(start, end);
        return;
    }
    const known = await findInstance(lane, start, end, ({ track, span }) => span.count === 1 &&
        span.name.text === name && (track >= Track.PHASES || track === Track.CROSSED));

    goTo(placeInstance(known || {
        lane, track: Track.PHASES + Number(depth), span: makeSpan(nameOf(name), start, end - start),
    }));
}

/**
 * @param {Plot | undefined} plot
 * @param {number} time
 */
function markPlot(plot, time) {
    view.marker = { plot, time };
    showAround(time, time);
    if (plot?.hidden) {
        plot.hidden = false;
        layOut();
    }
    scrollToBand((band) => band.plot === plot);
}

/** @param {string} name */
function goToCounterPeak(name) {
    const [from, to] = view.range || [-Infinity, Infinity];
    const [peak] = trace.plots.filter((plot) => !plot.isMemory && plot.title === name)
        .flatMap((plot) => plot.series[0].whole.points
            .filter(({ time }) => time + plot.series[0].whole.cell >= from && time <= to)
            .map((point) => ({ plot, point })))
        .sort((a, b) => b.point.max - a.point.max);

    if (!peak) {
        showSelection(card('name-0', name, 'has no plot here', []));
        return;
    }
    const { plot, point } = peak;
    const { cell } = plot.series[0].whole;

    showSelection(card(plot.series[0].colour, name, 'at its highest', [
        ['Value', formatReading(plot, point.max)],
        ['Time', formatTime(point.time, cell) + (cell ? `, to within ${formatDuration(cell)}`
            : '')],
    ]));
    markPlot(plot, point.time);
}

/**
 * The peak is of all processes together, so it goes to the one that had the most then.
 * @param {number} time
 */
function goToMemoryPeak(time) {
    const shares = trace.plots.flatMap((plot) => plot.series
        .filter(({ kind, end }) => kind === 'live' && end >= time)
        .map(({ whole }) => ({
            plot, bytes: readingsBetween(whole, time - whole.cell + Number(!whole.cell),
                time)?.max || 0,
        })))
        .filter(({ bytes }) => bytes).sort((a, b) => b.bytes - a.bytes);
    const memory = [drawer.report, trace.report].map((report) => report?.summary.memory)
        .find((one) => one?.peak_time_ns === time);

    showSelection(card('name-3', 'memory', 'at its peak', [
        ['Live', formatSize(memory?.peak_live_bytes ?? null)],
        ['Time', formatTime(time, 1)],
        ...memory?.heap_bytes ? [/** @type {Fact} */ (['Heap', formatSize(memory.heap_bytes)])]
            : [],
        ...memory?.rss_bytes ? [/** @type {Fact} */ (['RSS', formatSize(memory.rss_bytes)])] : [],
        ...hasManyProcesses() ? shares.slice(0, MOST_NAMES_LISTED).map(/** @returns {Fact} */
            ({ plot, bytes }) => [programOf(plot.pid, time), formatSize(bytes)]) : [],
    ]));
    markPlot(shares[0]?.plot, time);
}

/**
 * @param {{pid: Figure, tid: Figure}} thread
 * @param {number} start
 * @param {number} end
 */
function goToThread(thread, start, end) {
    const lane = laneOf(thread, start);

    showAround(start, end);
    if (lane) {
        revealLane(lane, Track.THREADS);
    }
}

/** @param {Link} loss */
function goToLoss(loss) {
    const lane = laneOf(loss, loss.start);
    const gaps = lane ? spansBetween(lane, Track.GAPS, loss.start, loss.end, lane.whole) : [];
    const span = gaps.find((gap) => gap.name.text === loss.name);

    if (lane && span) {
        goTo({ lane, track: Track.GAPS, span });
    } else {
        showSelection(card('gap', loss.name, 'events lost', [['Time', formatTime(loss.start, 1)]]));
        goToThread(loss, loss.start, loss.end);
    }
}
