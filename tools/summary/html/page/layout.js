// Stacks the lanes and plots, gives each track its row, and labels them. The user may pin, hide
// and resize each.
'use strict';

const PHASE_HEIGHT = 17;
const THIN_HEIGHT = 14;
const CPU_HEIGHT = 5;
const PLOT_HEIGHT = 46;
const BAND_PADDING = 3;
const MOST_UNFOLDED = 24;

const CAPTIONS = new Map([
    [Track.LOCKS, 'lock waits'], [Track.HOLDS, 'locks held'], [Track.CALLS, 'calls'],
    [Track.CROSSED, 'crossed scopes'], [Track.MARKS, 'messages'],
]);

/** @type {Band[]} */
let bands = [];

/**
 * A folded lane has one row, in which each track is drawn over those before it.
 * @param {Lane} lane
 * @returns {Row[]}
 */
function rowsOf(lane) {
    const phases = lane.usedTracks.filter((track) => track >= Track.PHASES);
    const thin = [Track.CROSSED, Track.CALLS, Track.INNER_CALLS, Track.LOCKS, Track.HOLDS,
        Track.MARKS].filter((track) => lane.usedTracks.includes(track));
    const threads = lane.threadCount > 1 ? [Track.THREADS] : [];
    const rows = [{ track: Track.OFF_CPU, top: BAND_PADDING, height: CPU_HEIGHT }];
    let top = BAND_PADDING + CPU_HEIGHT + 1;

    if (lane.folded) {
        const drawn = [...phases, ...thin.filter((track) => track !== Track.MARKS &&
            track !== Track.HOLDS)];

        return rows.concat(
            (drawn.length ? drawn : thin).map((track) => ({ track, top, height: THIN_HEIGHT })));
    }
    for (const track of [...threads, ...phases, ...thin]) {
        const height = Math.max(
            Math.round((track >= Track.PHASES ? PHASE_HEIGHT : THIN_HEIGHT) * lane.scale), 2);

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
function laneDetail({ pid, tid, threadCount }, showsPid = false) {
    if (threadCount > 1) {
        return 'in turn';
    }
    if (showsPid) {
        return `${pid}/${tid}`;
    }
    // A GHC runtime's threads have their numbers in their names, and its capabilities have no tid.
    return trace.report?.summary.processes[0]?.clock === 'ghc' ? '' : `${tid}`;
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

/** @param {number} scale */
function clampScale(scale) {
    return Math.min(Math.max(scale, 0.15), 12);
}

/**
 * @param {Lane | Plot} one
 * @param {string} title
 * @param {string} symbol
 * @param {'pinned' | 'hidden'} key
 */
function arrangeButton(one, title, symbol, key) {
    const made = button(`plain ${key}`, () => {
        one[key] = !one[key];
        layOut();
    }, symbol);

    made.title = title;
    made.setAttribute('aria-label', title);
    made.setAttribute('aria-pressed', String(one[key]));
    return made;
}

/**
 * @param {Lane | Plot} one
 * @param {string} title
 * @param {Content[]} children
 */
function bandLabel(one, title, ...children) {
    const label = element('div', one.pinned ? 'label is-pinned' : 'label', ...children,
        element('div', 'arrange',
            arrangeButton(one, one.pinned ? 'Unpin' : 'Pin to the top', '↑', 'pinned'),
            arrangeButton(one, 'Hide', '×', 'hidden')),
        element('div', 'grip'));

    label.title = visible(title);
    return label;
}

/**
 * @param {Lane} lane
 * @param {Row[]} rows
 * @param {boolean} showsPid
 */
function laneLabel(lane, rows, showsPid) {
    const captions = rows
        .filter((row) => !lane.folded && CAPTIONS.has(row.track) && row.height >= LOWEST_LABEL)
        .map((row) => labelCaption(row.top, CAPTIONS.get(row.track) || ''));
    const folder = button('plain fold', () => {
        lane.folded = !lane.folded;
        layOut();
        bands.find((band) => band.lane === lane)?.label.querySelector('button')
            ?.focus({ preventScroll: true });
    }, labelHeading(laneTitle(lane), laneDetail(lane, showsPid)), ...captions);

    folder.setAttribute('aria-expanded', String(!lane.folded));
    return bandLabel(lane, laneTitle(lane), folder);
}

/**
 * @param {Plot} plot
 * @param {boolean} showsPid
 */
function plotLabel(plot, showsPid) {
    const key = [...new Map(plot.series.map(({ colour, title }) => [colour, title]))]
        .flatMap(([colour, title]) => [swatch(colour), title]);
    const scale = element('small', 'scale');
    const heading = labelHeading(plot.title, showsPid ? programOf(plot.pid) : '');

    if (plot.isMemory && !showsPid) {
        heading.append(scale);
    }
    return bandLabel(plot, plot.title, heading, labelCaption(26, ...plot.isMemory ? key : [scale]));
}

/**
 * Returns whether the label has room for the text.
 * @param {Band} band of a plot
 * @param {string} text its readings in the view
 */
function showScale({ label }, text) {
    const scale = label.querySelector('.scale');

    if (scale && scale.textContent !== text) {
        const line = /** @type {HTMLElement} */ (scale.parentElement);

        scale.textContent = text;
        scale.classList.toggle('cramped', line.scrollWidth > line.clientWidth);
    }
    return scale !== null && !scale.classList.contains('cramped');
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

/**
 * @param {Lane} lane
 * @param {boolean} showsPid
 * @returns {Band}
 */
function laneBand(lane, showsPid) {
    const rows = rowsOf(lane);
    const { top, height } = rows[rows.length - 1];

    return {
        lane,
        rows,
        top: 0,
        height: Math.max(top + height, 22) + BAND_PADDING + 1,
        label: laneLabel(lane, rows, showsPid),
        isPinned: lane.pinned,
    };
}

function layOut() {
    const showsPid = hasManyProcesses();
    const lanes = trace.lanes.filter((lane) => !lane.hidden).sort(compareLanes)
        .map((lane) => laneBand(lane, showsPid));
    /** @type {Band[]} */
    const plots = trace.plots.filter((plot) => !plot.hidden).map((plot) => ({
        plot,
        rows: [],
        top: 0,
        height: Math.max(Math.round(PLOT_HEIGHT * plot.scale), 24),
        label: plotLabel(plot, showsPid),
        isPinned: plot.pinned,
    }));
    const hidden = arrangeables().length - lanes.length - plots.length;
    let top = 0;

    // A few plots go on top, where any number of threads leaves them in sight.
    bands = (trace.plots.length <= 3 ? [...plots, ...lanes] : [...lanes, ...plots])
        .sort((a, b) => Number(b.isPinned) - Number(a.isPinned));
    for (const band of bands) {
        band.top = top;
        band.label.style.height = `${band.height}px`;
        band.label.style.top = band.isPinned ? `${top}px` : '';
        top += band.height;
    }
    fill(byId('labels'), ...bands.map((band) => band.label));
    fill(byId('fold-all'), trace.lanes.every((lane) => lane.folded) ? 'Unfold all' : 'Fold all');
    fill(byId('show-hidden'), hidden ? `Show ${formatCount(hidden)} hidden` : '');
    redraw();
}

/**
 * Where a band starts on the plot.
 * @param {Band} band
 */
function topOf(band) {
    return band.top - (band.isPinned ? 0 : byId('scroller').scrollTop);
}

/** How much of the plot the pinned bands take. */
function pinnedHeight() {
    return bands.reduce((sum, band) => sum + (band.isPinned ? band.height : 0), 0);
}

/** From the top. */
function bandsInSight() {
    const { scrollTop, clientHeight } = byId('scroller');
    const covered = pinnedHeight();

    return bands.filter(({ top, height, isPinned }) =>
        isPinned || (top + height > scrollTop + covered && top < scrollTop + clientHeight));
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
    const covered = pinnedHeight();
    const scroller = byId('scroller');

    if (band && !band.isPinned &&
        (topOf(band) < covered || topOf(band) + band.height > scroller.clientHeight)) {
        scroller.scrollTop =
            band.top - covered - Math.max(scroller.clientHeight - covered - band.height, 0) / 2;
    }
}

/**
 * Unfolds a lane and scrolls to it, and in a tall one to the track.
 * @param {Lane} lane
 * @param {number} track
 */
function revealLane(lane, track) {
    if (lane.folded || lane.hidden) {
        lane.folded = false;
        lane.hidden = false;
        layOut();
    }
    scrollToBand((band) => band.lane === lane);

    const scroller = byId('scroller');
    const box = rowBox(lane, track);

    scroller.scrollTop +=
        box ? Math.max(box.top + box.height + BAND_PADDING - scroller.clientHeight, 0) : 0;
}

/**
 * Where a track lies on the plot. One that has no row takes the whole lane, and a hidden lane none.
 * @param {Lane} lane
 * @param {number} track
 */
function rowBox(lane, track) {
    const band = bands.find((other) => other.lane === lane);
    const row = band && (band.rows.find((other) => other.track === track) ||
        { top: 1, height: Math.min(band.height, byId('scroller').clientHeight) - 3 });

    return band && row && { top: topOf(band) + row.top, height: row.height };
}

/**
 * A drag on the lower edge of a label resizes its band.
 * @param {Position} start
 * @param {PointerEvent} event
 * @returns {Drag | null}
 */
function dragGrip(start, { target }) {
    const band = bands.find(({ label }) => label.querySelector('.grip') === target);
    const one = band?.lane || band?.plot;
    const before = one?.scale || 1;

    return band && one ? {
        move({ y }) {
            one.scale = clampScale(before * (band.height + y - start.y) / band.height);
            Object.assign(band.lane || {}, { folded: false });
            layOut();
        },
        end: redraw,
    } : null;
}

function startLayout() {
    byId('fold-all').addEventListener('click',
        () => foldAll(trace.lanes.some((lane) => !lane.folded)));
    byId('show-hidden').addEventListener('click', () => {
        arrangeables().forEach((one) => Object.assign(one, { hidden: false }));
        layOut();
    });
    onDrag(byId('labels'), dragGrip);
}
