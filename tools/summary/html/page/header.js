// What was traced, its totals, and the summary's findings.
'use strict';

/**
 * @param {string} value
 * @param {string} words
 */
function headerFact(value, words, isBad = false) {
    return element('li', isBad ? 'bad' : '', element('b', '', value), ` ${words}`);
}

function headerFacts() {
    const { status, dropped, cpu_ns: cpu, overhead } = summary;
    const events = summary.events + summary.probe_events;
    const threads =
        trace.lanes.reduce((sum, lane) => sum + lane.threadCount, page.timeline.hidden_threads);
    const isHarmed = status === 'truncated' || status === 'damaged';

    return [
        headerFact(formatDuration(summary.elapsed_ns), 'elapsed'),
        ...cpu === null ? [] : [headerFact(formatDuration(cpu), 'CPU')],
        headerFact(formatCount(threads), threads === 1 ? 'thread' : 'threads'),
        headerFact(formatCount(events),
            `${events === 1 ? 'event' : 'events'}${dropped || isHarmed ? '' : ', none lost'}`),
        ...dropped ? [headerFact(formatCount(dropped), 'dropped', true)] : [],
        ...status === 'complete' ? [] : [headerFact(status, 'trace', isHarmed)],
        ...overhead ? [headerFact(formatShare(overhead.elapsed_productivity),
            `productive (${formatShare(overhead.cpu_productivity)} by CPU)`)] : [],
    ];
}

function showHeader() {
    const [first, ...others] = summary.processes;
    const title = first?.program || 'evlog';
    const detail = others.length
        ? `and ${formatCount(others.length)} more` : first ? `pid ${first.pid}` : '';
    const date = first?.start_date_ns ? new Date(first.start_date_ns / 1e6).toISOString() : '';

    document.title = visible(`${title} – evlog`);
    fill(byId('title'), title, element('small', '', detail));
    byId('title').title = visible(`${first?.host || ''} ${date}`.trim());
    fill(byId('facts'), ...headerFacts());
    fill(byId('findings'), ...summary.findings.map(({ kind, text }) => element('li', '',
        element('b', kind === 'loss' || kind === 'deadlock' ? 'bad' : '', kind),
        element('span', '', text))));
}
