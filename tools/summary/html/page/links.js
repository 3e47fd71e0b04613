// Where a click on a table's row or on a finding leads.
'use strict';

/** @param {Link} link */
function showThread(link) {
    const row = drawer.report?.summary.threads.find(({ pid, tid, start_ns: start }) =>
        pid === link.pid && tid === link.tid && start === link.start);
    /** @type {Fact[]} */
    const phases = (row?.phases || []).map((phase) => [
        element('span', '', swatch(nameOf(phase.name).colour), nameOf(phase.name).label),
        `${formatCount(phase.count)}×, ${formatDuration(phase.total_ns)} in all`,
    ]);

    showSelection(card('running', link.name, 'thread', phases));
    goToThread(link, link.start, link.end);
}

/** @param {Link} link */
function showStretch({ start, end, pid }) {
    showSelection(card('running', pid ? `pid ${pid}` : '', pid ? 'process' : 'time',
        [['Start', formatTime(start, 1)], ['Length', formatDuration(end - start)]]));
    showAround(start, end);
    scrollToBand((band) => band.lane?.pid === pid);
}

/**
 * The longest instances of a name, with those that never ended among them.
 * @param {number} kind of Slowest
 * @param {string} name
 * @param {(track: number) => boolean} isOfKind
 */
function longestOf(kind, name, isOfKind) {
    const unfinished = trace.slowest[Slowest.UNFINISHED].get(name) || [];

    return [...trace.slowest[kind].get(name) || [], ...unfinished.filter(({ track }) =>
        isOfKind(track))]
        .sort((a, b) => b.span.busy - a.span.busy);
}

/**
 * With a range, a row leads to the longest there; the page knows those of the whole trace.
 * @param {Item[]} items
 */
function withinRange(items) {
    const [from, to] = view.range || [-Infinity, Infinity];

    return items.filter(({ span }) => span.end >= from && span.start <= to);
}

/** @param {Link} link */
function goToPhase({ name }) {
    const row = view.range && drawer.report?.summary.phases.find((phase) => phase.name === name);
    const path = row && drawer.report?.summary.tree.find((one) => one.name === name &&
        one.slowest?.start_ns === row.slowest?.start_ns);

    if (path?.slowest) {
        goToSlowestOnPath(path);
    } else {
        goToSlowest(name, longestOf(Slowest.PHASE, name,
            (track) => track >= Track.PHASES || track === Track.CROSSED));
    }
}

/** @param {Link} link */
function goToLock({ name, number: lockAddress, pid }) {
    const waits = longestOf(Slowest.LOCK, name, (track) => track === Track.LOCKS);
    const drawn = trace.lanes.flatMap((lane) => spansBetween(lane, Track.LOCKS, -Infinity, Infinity)
        .filter((span) => span.name.text === name && span.count === 1)
        .map((span) => ({ lane, track: Track.LOCKS, span })));
    const isWanted = (/** @type {Item} */ { lane, span }) => !pid ||
        ((lane.pid === pid || lane.threadCount > 1) &&
            fieldsOf(span).get('address') === lockAddress);

    goToSlowest(name, pid || view.range ? withinRange(
        [...waits, ...drawn.filter((item) => !waits.some((wait) => isSameItem(wait, item)))])
        .filter(isWanted).sort((a, b) => b.span.busy - a.span.busy).slice(0, 5) : waits);
}

/** @type {((link: Link) => void)[]} in the order of enum link_kind */
const LINKS = [
    () => {},
    goToPhase,
    goToLock,
    ({ name }) => goToSlowest(name, withinRange(longestOf(Slowest.CALL, name,
        (track) => track === Track.CALLS || track === Track.INNER_CALLS))),
    ({ name }) => goToTask(name),
    ({ name }) => goToNextNamed(name),
    ({ name }) => goToCounterPeak(name),
    ({ start }) => goToMemoryPeak(start),
    goToPath,
    showThread,
    goToLoss,
    ({ name }) => goToSlowest(name, trace.slowest[Slowest.UNFINISHED].get(name) || []),
    showStretch,
];

/** @param {Link} link */
function followLink(link) {
    LINKS[link.kind](link);
    view.link = link;
}
