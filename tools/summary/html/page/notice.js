// Says what the page leaves out, and gives the command for a page that has it.
'use strict';

/** What has no place at any zoom, as sentences. */
function omissions() {
    const { lanes, hidden_threads: threads, hidden_readings: readings } = page.timeline;
    const deep = lanes.reduce((sum, lane) => sum + lane.hidden_spans, 0);

    return [
        threads ? `No lane for ${formatPlural(threads, 'thread')}; choose with --thread.` : '',
        readings ? `No plot for ${formatPlural(readings, 'reading')}; choose with --name.` : '',
        deep ? `No row for ${formatPlural(deep, 'deeply nested phase')}.` : '',
    ].filter(Boolean);
}

/**
 * The pages that a time window would fill with nothing in groups. It errs on the high side.
 * @param {number} from
 * @param {number} to
 */
function pagesFilled(from, to) {
    const { plain, with_payload: withPayload } = page.capacity;
    const shareOf = (/** @type {number} */ start, /** @type {number} */ end) =>
        (Math.min(end, to) - Math.max(start, from) + 1) / (end - start + 1);
    let pages = 0;

    for (const lane of trace.lanes) {
        for (const track of lane.tracks.keys()) {
            for (const { start, end, count, flags } of spansBetween(lane, track, from, to)) {
                pages += Math.ceil(count * shareOf(start, end)) /
                    (flags & Flag.PAYLOAD ? withPayload : plain);
            }
        }
    }
    for (const { points, cell } of trace.plots.flatMap((plot) => plot.series)) {
        let i = firstWhere(points, (point) => point.time + cell >= from);

        for (; i < points.length && points[i].time <= to; i++) {
            pages += points[i].count * shareOf(points[i].time, points[i].time + cell) / plain;
        }
    }
    return pages;
}

/** The view, or as much of its middle as one page holds in full, between round times. */
function detailWindow() {
    const middle = (view.from + view.to) / 2;

    for (let length = view.to - view.from, isAll = true; ; isAll = false) {
        const step = 10 ** Math.max(Math.floor(Math.log10(length / 100)), 0);
        const from = Math.max(Math.floor((middle - length / 2) / step) * step, trace.from);
        const to = Math.min(Math.ceil((middle + length / 2) / step) * step, trace.to);
        const pages = pagesFilled(from, to);

        if (pages <= 1 || length <= SHORTEST_RANGE_NS) {
            return { from, to, isAll };
        }
        length = Math.max(length / pages * 0.8, SHORTEST_RANGE_NS);
    }
}

let commandRange = '';

function showCommand() {
    // Most frames are for a hover or a scroll.
    if (commandRange === `${view.from} ${view.to}`) {
        return;
    }
    const { from, to, isAll } = detailWindow();
    const part = isAll ? 'this view' : `the middle ${formatDuration(to - from)}`;

    commandRange = `${view.from} ${view.to}`;
    fill(byId('command-text'), `For full detail of ${part}:`);
    fill(byId('command'), `evlog-summary --format html --from ${formatOptionTime(from)} ` +
        `--to ${formatOptionTime(to)} -o detail.html${page.arguments}`);
}

function startNotice() {
    const { lanes, series } = page.timeline;
    const cell = Math.max(0, ...[...lanes, ...series].map((one) => one.cell_ns));
    const sentences = omissions().concat(cell ? `Aggregated below ${formatDuration(cell)}.` : []);

    byId('notice').hidden = !sentences.length;
    fill(byId('notice-text'), sentences.join(' '));
    byId('copy').hidden = !cell;
    byId('copy').addEventListener('click', () => {
        // Unlike navigator.clipboard, this works wherever the page is served from.
        getSelection()?.selectAllChildren(byId('command'));
        document.execCommand('copy');
    });
    if (cell) {
        view.painters.push(showCommand);
    }
}
