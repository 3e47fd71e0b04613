// Where a click on a table's row leads.
'use strict';

/** @param {Link} link */
function showThread(link) {
    const row = summary.threads.find(({ pid, tid, start_ns: start }) =>
        pid === link.pid && tid === link.tid && start === link.start);
    /** @type {Fact[]} */
    const phases = (row?.phases || []).map((phase) => [
        element('span', '', swatch(nameOf(phase.name).colour), nameOf(phase.name).label),
        `${formatCount(phase.count)}×, ${formatDuration(phase.total_ns)} in all`,
    ]);

    showSelection(card('running', link.name, 'thread', phases));
    goToThread(link, link.start, link.end);
}

/** @type {((link: Link) => void)[]} in the order of enum link_kind */
const LINKS = [
    () => {},
    ({ name }) => goToSlowest(trace.slowest.phases.get(name)),
    ({ name, number, pid }) =>
        goToSlowest(pid ? slowestWaitsAt(number, pid) : trace.slowest.locks.get(name)),
    ({ name }) => goToSlowest(trace.slowest.calls.get(name)),
    ({ name }) => summary.tasks.filter((row) => row.name === name).forEach(goToTask),
    ({ name }) => goToNextNamed(name),
    ({ name }) => goToPeak((plot) => !plot.inBytes && plot.title === name),
    goToMemoryPeak,
    goToPath,
    showThread,
    goToLoss,
    ({ name }) => goToNextNamed(name),
    ({ start, end, pid }) => {
        showAround(start, end);
        scrollToBand((band) => band.lane?.pid === pid);
    },
];
