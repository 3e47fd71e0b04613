// What was traced, its totals, and the summary's findings.
'use strict';

/**
 * @param {string} value
 * @param {string} words
 */
function headerFact(value, words, isBad = false) {
    return element('li', isBad ? 'bad' : '', element('b', '', value), ` ${words}`);
}

/** @param {Summary} summary */
function headerFacts(summary) {
    const { status, dropped, cpu_ns: cpu, overhead } = summary;
    const events = summary.events + summary.probe_events;
    const threads =
        trace.lanes.reduce((sum, lane) => sum + lane.threadCount, trace.hiddenThreads);
    const isHarmed = status === 'truncated' || status === 'damaged';
    const isWhole = !dropped && !isHarmed && !summary.unseen;

    return [
        headerFact(formatDuration(summary.elapsed_ns), 'elapsed'),
        ...cpu === null ? [] : [headerFact(formatDuration(cpu), 'CPU')],
        headerFact(formatCount(threads), threads === 1 ? 'thread' : 'threads'),
        headerFact(formatCount(events),
            `${events === 1 ? 'event' : 'events'}${isWhole ? ', none lost' : ''}`),
        ...dropped ? [headerFact(formatCount(dropped), 'dropped', true)] : [],
        ...status === 'complete' ? [] : [headerFact(status, 'trace', isHarmed)],
        ...summary.part.wrapped ? [headerFact('older', 'events gone')] : [],
        ...overhead ? [headerFact(formatShare(overhead.elapsed_productivity),
            `productive (${formatShare(overhead.cpu_productivity)} by CPU)`)] : [],
    ];
}

/** What makes this less than the whole of the inputs. */
function filterFacts() {
    const window = trace.report?.summary.part.window
        ? ` --from ${formatOptionTime(trace.from)} --to ${formatOptionTime(trace.to)}` : '';

    return page.filters || window
        ? [element('li', 'filter', 'Only ', element('code', '', `${page.filters}${window}`.trim()))]
        : [];
}

/**
 * "sort 4120": the last program that the process had run by that time.
 * @param {number} pid
 */
function programOf(pid, time = Infinity) {
    const program = trace.report?.summary.processes
        .filter((process) => process.pid === pid && process.start_ns <= time).pop()?.program;

    return `${program?.slice(0, 12) || 'pid'} ${pid}`;
}

function hasManyProcesses() {
    return new Set(arrangeables().map(({ pid }) => pid)).size > 1;
}

/** @param {TableRow} row of the findings: their kind and their text */
function findingItem(row) {
    const [kind, text] = row.cells;

    return makeClickable(element('li', '',
        element('b', kind === 'loss' || kind === 'deadlock' ? 'bad' : '', kind),
        element('span', '', text)), row);
}

function showHeader() {
    const { summary, tables } = trace.report || { summary: null, tables: [] };
    const [first] = summary?.processes || [];
    const others = (summary?.process_count || 1) - 1;
    const title = first?.program || trace.program || 'evlog';
    const detail = others ? `and ${formatCount(others)} more` : first ? `pid ${first.pid}` : '';
    const date = first?.start_date_ns ? new Date(first.start_date_ns / 1e6).toISOString() : '';

    document.title = visible(`${title} – evlog`);
    fill(byId('title'), title, element('small', '', detail));
    byId('title').title = visible(`${first?.host || ''} ${date}`.trim());
    fill(byId('facts'), ...summary ? headerFacts(summary)
        : [headerFact(formatDuration(trace.to - trace.from), 'elapsed')], ...filterFacts());
    fill(byId('findings'),
        ...(tables.find(({ tab }) => tab === 'Findings')?.rows || []).map(findingItem));
}
