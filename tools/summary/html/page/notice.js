// Says what the page leaves out or has yet to read, and gives the command for a page that has it.
'use strict';

/** What has no place at any zoom, as sentences. */
function omissions() {
    const { hiddenThreads: threads, hiddenReadings: readings } = trace;
    const deep = trace.lanes.reduce((sum, lane) => sum + lane.hiddenSpans, 0);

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
 * @param {Lane[]} lanes
 */
function pagesFilled(from, to, lanes = trace.lanes) {
    const { plain, with_payload: withPayload } = page.capacity;
    const shareOf = (/** @type {number} */ start, /** @type {number} */ end) =>
        (Math.min(end, to) - Math.max(start, from) + 1) / (end - start + 1);
    let pages = 0;

    for (const lane of lanes) {
        for (const track of lane.usedTracks) {
            for (const { start, end, count, flags } of spansBetween(lane, track, from, to)) {
                pages += Math.ceil(count * shareOf(start, end)) /
                    (flags & Flag.PAYLOAD ? withPayload : plain);
            }
        }
    }
    for (const { whole: { points, cell } } of lanes === trace.lanes ? trace.seriesById.values()
        : []) {
        let i = firstWhere(points, (point) => point.time + cell >= from);

        for (; i < points.length && points[i].time <= to; i++) {
            pages += points[i].count * shareOf(points[i].time, points[i].time + cell) / plain;
        }
    }
    return pages;
}

/**
 * Round times that lie around a stretch.
 * @param {number} start
 * @param {number} end
 */
function roundWindow(start, end) {
    const step = 10 ** Math.max(Math.floor(Math.log10((end - start) / 100)), 0);

    return {
        from: Math.max(Math.floor(start / step) * step, trace.from),
        to: Math.min(Math.ceil(end / step) * step, trace.to),
    };
}

/** What the view is about: the selection, or else the longest whole span across its middle. */
function focusOfView() {
    const middle = (view.from + view.to) / 2;
    const isInView = (/** @type {Item} */ { span }) => span.count === 1 && span.start > view.from &&
        span.end < view.to;

    return view.selected && isInView(view.selected) ? view.selected : trace.lanes
        .flatMap((lane) => lane.usedTracks.filter((track) => track >= Track.LOCKS).flatMap(
            (track) => spansBetween(lane, track, middle, middle).map((span) =>
                ({ lane, track, span }))))
        .filter(isInView).sort((a, b) => b.span.busy - a.span.busy)[0];
}

/**
 * The view, or as much of it as one page holds in full. The window keeps both edges of what the
 * view is about, even if it must then leave other threads out.
 */
function detailWindow() {
    const focus = focusOfView();
    const middle = (view.from + view.to) / 2;
    const { start, end } = focus?.span || { start: middle, end: middle };
    const least = Math.max((end - start) * 1.04, SHORTEST_RANGE_NS);
    const whole = roundWindow(view.from, view.to);
    let pages = pagesFilled(whole.from, whole.to);

    if (pages <= 1) {
        return { ...whole, words: 'For full detail of this view:', filter: '' };
    }
    for (let length = view.to - view.from; ;) {
        length = Math.max(length / pages * 0.8, least);
        const { from, to } = roundWindow((start + end - length) / 2, (start + end + length) / 2);
        const part = focus ? `${formatDuration(to - from)} around ${focus.span.name.label}`
            : `middle ${formatDuration(to - from)}`;
        const offer = { from, to, words: `For full detail of the ${part}:`, filter: '' };

        pages = pagesFilled(from, to);
        if (pages <= 1) {
            return offer;
        }
        if (length > least) {
            continue;
        }
        if (focus?.lane.threadCount !== 1 || page.filters.includes(' --thread ') ||
            pagesFilled(from, to, [focus.lane]) > 1) {
            return { ...offer, words: `For more detail of the ${part}:` };
        }
        return {
            ...offer,
            words: `For full detail of the ${part}, on its thread:`,
            filter: ` --thread ${focus.lane.tid}`,
        };
    }
}

/** @type {unknown[]} what the command was made for */
let commandState = [];

function showCommand() {
    const state = [view.from, view.to, view.selected];

    // Most frames are for a hover or a scroll.
    if (state.every((value, index) => value === commandState[index])) {
        return;
    }
    const { from, to, words, filter } = detailWindow();

    commandState = state;
    fill(byId('command-text'), words);
    fill(byId('command'), `evlog-summary --format html --from ${formatOptionTime(from)} ` +
        `--to ${formatOptionTime(to)} -o detail.html${filter}${page.filters}${page.inputs}`);
}

/** Of a served page: what in sight is coarser than it will be, or than it can be. */
function servedSentences() {
    const pixel = (view.to - view.from) / byId('plot').clientWidth;
    const coarsest = Math.max(0, ...bandsInSight().flatMap(({ lane, plot }) =>
        (lane ? [lane.shown.cell] : plot?.series.map(({ shown }) => shown.cell) || [])));
    const share = (trace.reached - trace.from) / (trace.to - trace.from);

    return [
        server.problem && `${server.problem}.`,
        share < 1 && !trace.isDone ? `Reading the trace: ${Math.floor(share * 100)}%. ` +
            'A phase appears once its end has been read.' : '',
        server.isSlow ? 'Reading the detail of this view…' : '',
        coarsest > 4 * NARROWEST_BOX * pixel && isDetailSettled()
            ? `Some of this view is aggregated below ${formatDuration(coarsest)}.` : '',
    ].filter(Boolean);
}

function showNotice() {
    const cell = page.is_served ? 0 : Math.max(0,
        ...[...trace.lanes, ...trace.seriesById.values()].map(({ whole }) => whole.cell));
    const sentences = omissions().concat(page.is_served ? servedSentences() : [],
        cell ? `Aggregated below ${formatDuration(cell)}; evlog-view has every event.` : []);

    byId('notice').hidden = !sentences.length;
    byId('notice').classList.toggle('bad', server.problem !== '');
    byId('copy').hidden = !cell;
    byId('command').hidden = !cell;
    if (byId('notice-text').textContent !== sentences.join(' ')) {
        fill(byId('notice-text'), sentences.join(' '));
    }
    if (cell) {
        showCommand();
    }
}

function startNotice() {
    byId('copy').addEventListener('click', () => {
        // Unlike navigator.clipboard, this works wherever the page is served from.
        getSelection()?.selectAllChildren(byId('command'));
        document.execCommand('copy');
    });
    view.painters.push(showNotice);
}
