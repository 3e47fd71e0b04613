// Asks evlog-view for the whole trace as its index grows, and for the detail of what is in sight.
'use strict';

// Asking and drawing must not take much from the reading, so the wait between pictures grows.
const FIRST_WAIT_MS = 50;
const LONGEST_WAIT_MS = 1000;

// A little to either side is fetched too, so that a small pan has it already.
const DETAIL_MARGIN = 0.15;

const server = {
    /** The last thing that went wrong, or empty. */
    problem: '',
    /** @type {AbortController | null} of the request for detail that is under way */
    fetching: null,
    isSlow: false,
    /** The detail that was last asked for. It is not asked for again, also if that failed. */
    asked: '',
};

/**
 * Gives the last line of an answer. See answer.h.
 * @param {string} path
 * @param {Object<string, string | number>} parameters
 * @param {AbortSignal | null} signal
 * @param {(line: any) => void} onProgress
 * @returns {Promise<any>}
 */
async function ask(path, parameters, signal = null, onProgress = () => {}) {
    const query = new URLSearchParams(Object.entries(parameters).map(([k, v]) => [k, String(v)]));
    const response = await fetch(`${path}?${query}`, { signal }).catch((error) => {
        throw signal?.aborted ? error : new Error('evlog-view has stopped, or is out of reach');
    });

    if (!response.ok || !response.body) {
        throw new Error(await response.text());
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unread = '';
    let last = null;

    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
        const lines = piece.value.split('\n');

        lines[0] = unread + lines[0];
        unread = lines.pop() || '';
        for (const line of lines) {
            last = JSON.parse(line);
            if ('progress' in last) {
                onProgress(last);
            }
        }
    }
    if (!last || last.error || 'progress' in last) {
        throw new Error(last?.error || 'evlog-view has stopped');
    }
    return last;
}

/** @param {Error} error */
function showProblem(error) {
    if (error.name !== 'AbortError') {
        server.problem = error.message;
        redraw();
    }
}

/**
 * Makes a band draw its finer detail, if that has enough of the view.
 * @param {Lane | Series} band
 */
function chooseDetail(band) {
    const { part, whole } = band;
    const shared = part ? Math.min(part.to, view.to) - Math.max(part.from, view.from) : 0;

    band.shown = part && shared >= (view.to - view.from) * 0.4 && !isFineEnough(whole)
        ? part : whole;
}

function chooseDetails() {
    [...trace.lanes, ...trace.seriesById.values()].forEach(chooseDetail);
}

/** @param {Detail | null} detail */
function isFineEnough(detail) {
    const pixel = (view.to - view.from) / Math.max(byId('plot').clientWidth, 1);

    return detail !== null && detail.from <= view.from && detail.to >= view.to &&
        (detail.version ?? trace.version) === trace.version &&
        (detail.cell <= NARROWEST_BOX * pixel || (detail.pixel ?? Infinity) <= pixel * 1.01);
}

/** @param {(Lane | Series)[]} wanted */
async function fetchDetail(wanted) {
    const length = view.to - view.from;
    const from = Math.max(Math.floor(view.from - length * DETAIL_MARGIN), 0);
    const to = Math.ceil(view.to + length * DETAIL_MARGIN);
    const pixel = length / byId('plot').clientWidth;
    const { version } = trace;

    server.fetching = new AbortController();
    try {
        const { timeline } = await ask('window', {
            from, to, pixels: Math.ceil((to - from) / pixel), bands: wanted.map(({ id }) =>
                id).join(),
        }, server.fetching.signal, () => {
            server.isSlow = true;
            redraw();
        });

        for (const band of [...trace.lanes, ...trace.seriesById.values()]) {
            band.part = band.part && band.part.to >= from && band.part.from <= to ? band.part
                : null;
        }
        for (const [{ id }, detail] of unpackDetails(timeline, from, to)) {
            const band = trace.lanesById.get(id) || trace.seriesById.get(id);

            if (band) {
                band.part = { ...detail, pixel, version };
            }
        }
        markDetailMatches();
        chooseDetails();
        refreshSelection();
    } catch (error) {
        showProblem(/** @type {Error} */ (error));
    }
    Object.assign(server, { fetching: null, isSlow: false });
    redraw();
}

/** The bands in sight whose detail is yet to be fetched. */
function coarseBands() {
    return bandsInSight().flatMap(
        /** @returns {(Lane | Series)[]} */ (band) => (band.lane ? [band.lane]
            : band.plot?.series || []))
        .filter((band) => !isFineEnough(band.whole) && !isFineEnough(band.part));
}

function isDetailSettled() {
    return !server.fetching && !coarseBands().length;
}

/** One request runs at a time. A slow one is given up once the view has moved on. */
function wantDetail() {
    const wanted = coarseBands();
    const place = `${view.from} ${view.to} ${byId('plot').clientWidth} `;
    const request = `${place}${trace.version} ${wanted.map(({ id }) => id)}`;

    if (server.fetching && server.isSlow && !server.asked.startsWith(place)) {
        server.fetching.abort();
        server.asked = '';
    } else if (!server.fetching && wanted.length && request !== server.asked) {
        server.asked = request;
        fetchDetail(wanted);
    }
}

/** @param {() => void} changed is called whenever more of the trace has come */
async function followIndex(changed) {
    for (let attempt, wait = FIRST_WAIT_MS; !trace.isDone;) {
        /** @type {Overview} */
        const overview = await ask('overview', { wait });
        const { from, to } = view;
        const growth = overview.to - trace.to;
        const showsAll = from <= trace.from && to >= trace.to;
        const showsEnd = to >= trace.to;

        // The server has begun anew, so its lanes have other numbers. The URL keeps the view.
        if (trace.lanes.length && overview.attempt !== attempt) {
            location.reload();
            return;
        }
        attempt = overview.attempt;
        server.problem = overview.problem || server.problem;
        takeOverview(overview);
        if (showsAll) {
            showRange(trace.from, trace.to);
        } else if (showsEnd) {
            showRange(from + growth, to + growth);
        }
        changed();
        wait = Math.min(wait * 3, LONGEST_WAIT_MS);
    }
}
