// Stacks the lanes and plots, gives each track its row, and labels them.
'use strict';

const PHASE_HEIGHT = 17;
const THIN_HEIGHT = 14;
const CPU_HEIGHT = 5;
const PLOT_HEIGHT = 46;
const BAND_PADDING = 3;
const MOST_UNFOLDED = 24;

const CAPTIONS = new Map(
    [[Track.LOCKS, 'lock waits'], [Track.CALLS, 'calls'], [Track.MARKS, 'messages']]);

/** @type {Band[]} */
let bands = [];

/**
 * A folded lane has one row, in which each track is drawn over those before it.
 * @param {Lane} lane
 * @returns {Row[]}
 */
function rowsOf(lane) {
    const phases = [...lane.tracks.keys()].filter((track) => track >= Track.PHASES);
    const thin = [Track.CALLS, Track.INNER_CALLS, Track.LOCKS, Track.MARKS]
        .filter((track) => lane.tracks.has(track));
    const threads = lane.threadCount > 1 ? [Track.THREADS] : [];
    const rows = [{ track: Track.OFF_CPU, top: BAND_PADDING, height: CPU_HEIGHT }];
    let top = BAND_PADDING + CPU_HEIGHT + 1;

    if (lane.folded) {
        const drawn = [...phases, ...thin.filter((track) => track !== Track.MARKS)];

        return rows.concat(
            (drawn.length ? drawn : thin).map((track) => ({ track, top, height: THIN_HEIGHT })));
    }
    for (const track of [...threads, ...phases, ...thin]) {
        const height = track >= Track.PHASES ? PHASE_HEIGHT : THIN_HEIGHT;

        // The first row lies beside the thread's name, where a caption has no room.
        top = CAPTIONS.has(track) ? Math.max(top, 20) : top;
        rows.push({ track, top, height });
        top += height + 1;
    }
    return rows;
}

/** @param {Lane} lane */
function laneTitle(lane) {
    return lane.threadCount > 1 ? formatPlural(lane.threadCount, 'thread') : lane.name;
}

/** @param {Lane} lane */
function laneDetail({ pid, tid, threadCount }) {
    if (threadCount > 1) {
        return 'in turn';
    }
    if (summary.processes.length > 1) {
        return `${pid}/${tid}`;
    }
    // A GHC runtime's threads have their numbers in their names, and its capabilities have no tid.
    return summary.processes[0]?.clock === 'ghc' ? '' : `${tid}`;
}

/**
 * @param {string} title
 * @param {string} detail
 */
function labelHeading(title, detail) {
    return element('span', '', element('b', '', title), element('small', '', detail));
}

/**
 * @param {number} top
 * @param {Content[]} children
 */
function labelCaption(top, ...children) {
    const caption = element('span', 'caption', ...children);

    caption.style.top = `${top}px`;
    return caption;
}

/**
 * @param {Lane} lane
 * @param {Row[]} rows
 */
function laneLabel(lane, rows) {
    const captions = rows.filter((row) => !lane.folded && CAPTIONS.has(row.track))
        .map((row) => labelCaption(row.top, CAPTIONS.get(row.track) || ''));
    const label = button('label', () => {
        lane.folded = !lane.folded;
        layOut();
        bands.find((band) => band.lane === lane)?.label.focus({ preventScroll: true });
    }, labelHeading(laneTitle(lane), laneDetail(lane)), ...captions);

    label.title = visible(laneTitle(lane));
    label.setAttribute('aria-expanded', String(!lane.folded));
    return label;
}

/** @param {Plot} plot */
function plotLabel(plot) {
    const key = plot.series.flatMap((series) => [swatch(series.colour), series.title]);
    const range = `${formatCount(plot.min)} to ${formatCount(plot.max)}`;
    const peak = plot.inBytes ? `up to ${formatSize(plot.max)}` : '';
    const label = element('div', 'label',
        labelHeading(plot.title, summary.processes.length > 1 ? `${plot.pid} ${peak}` : peak),
        labelCaption(26, ...(plot.inBytes ? key : [range])));

    label.title = visible(plot.title);
    return label;
}

/**
 * By process, with its main thread first, then by name. Shared lanes follow; and among very many
 * threads, those that barely lived go last.
 * @param {Lane} a
 * @param {Lane} b
 */
function compareLanes(a, b) {
    const isBrief = (/** @type {Lane} */ lane) =>
        Number(trace.lanes.length > MOST_UNFOLDED && lane.alive < (trace.to - trace.from) / 100);

    return isBrief(a) - isBrief(b) ||
        Number(a.threadCount > 1) - Number(b.threadCount > 1) || a.pid - b.pid ||
        Number(a.tid !== a.pid) - Number(b.tid !== b.pid) ||
        NATURAL_ORDER.compare(a.name, b.name) || a.tid - b.tid;
}

/** @returns {Band[]} */
function laneBands() {
    return [...trace.lanes].sort(compareLanes).map((lane) => {
        const rows = rowsOf(lane);
        const { top, height } = rows[rows.length - 1];

        return {
            lane,
            rows,
            top: 0,
            height: Math.max(top + height, 22) + BAND_PADDING + 1,
            label: laneLabel(lane, rows),
        };
    });
}

function layOut() {
    /** @type {Band[]} */
    const plots = trace.plots.map(
        (plot) => ({ plot, rows: [], top: 0, height: PLOT_HEIGHT, label: plotLabel(plot) }));
    let top = 0;

    // A few plots go on top, where any number of threads leaves them in sight.
    bands = plots.length <= 3 ? [...plots, ...laneBands()] : [...laneBands(), ...plots];
    for (const band of bands) {
        band.top = top;
        band.label.style.height = `${band.height}px`;
        top += band.height;
    }
    fill(byId('labels'), ...bands.map((band) => band.label));
    fill(byId('fold-all'), trace.lanes.every((lane) => lane.folded) ? 'Unfold all' : 'Fold all');
    redraw();
}

/** @param {boolean} folded */
function foldAll(folded) {
    for (const lane of trace.lanes) {
        lane.folded = folded;
    }
    layOut();
}

/** @param {(band: Band) => boolean} isWanted */
function scrollToBand(isWanted) {
    const band = bands.find(isWanted);
    const scroller = byId('scroller');

    if (band && (band.top < scroller.scrollTop ||
                 band.top + band.height > scroller.scrollTop + scroller.clientHeight)) {
        scroller.scrollTop = band.top - Math.max(scroller.clientHeight - band.height, 0) / 2;
    }
}

/**
 * Unfolds a lane and scrolls to it, and in a tall one to the track.
 * @param {Lane} lane
 * @param {number} track
 */
function revealLane(lane, track) {
    if (lane.folded) {
        lane.folded = false;
        layOut();
    }
    scrollToBand((band) => band.lane === lane);

    const scroller = byId('scroller');
    const box = rowBox(lane, track);

    scroller.scrollTop += Math.max(box.top + box.height + BAND_PADDING - scroller.clientHeight, 0);
}

/**
 * Where a track lies on the plot. One that has no row takes the whole lane.
 * @param {Lane} lane
 * @param {number} track
 */
function rowBox(lane, track) {
    const band = /** @type {Band} */ (bands.find((other) => other.lane === lane));
    const row = band.rows.find((other) => other.track === track) ||
        { top: 1, height: Math.min(band.height, byId('scroller').clientHeight) - 3 };

    return { top: band.top + row.top - byId('scroller').scrollTop, height: row.height };
}

function startLayout() {
    byId('fold-all').addEventListener('click',
        () => foldAll(trace.lanes.some((lane) => !lane.folded)));
    foldAll(trace.lanes.length > MOST_UNFOLDED);
}
