// The time axis, and the strip above it that shows the whole trace.
'use strict';

/** @type {{profile: Float64Array, peak: number, version: number}} */
let overview = { profile: new Float64Array(0), peak: 0, version: 0 };

/**
 * Round times, far enough apart for their labels.
 * @param {number} width
 */
function ticksOf(width) {
    const length = view.to - view.from;
    const room = 70 + 7 * Math.max(Math.log10(view.to / length), 3);
    const least = Math.max(length * room / width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) || 10);
    const first = Math.ceil(view.from / step);
    const count = Math.floor(view.to / step) - first + 1;

    return { step, times: Array.from({ length: count }, (_, index) => (first + index) * step) };
}

function paintAxis() {
    const { context, width, height } = clearSurface('axis');
    const { step, times } = ticksOf(width);

    paintRange({ context, width, height }, 0.18);
    for (const time of times) {
        const x = Math.round(xOf(time, width));
        const text = formatTime(time, step, view.to);

        context.fillStyle = colourOf('line');
        context.fillRect(x, 4, 1, height);
        context.fillStyle = colourOf('muted');
        if (x + 5 + context.measureText(text).width < width) {
            context.fillText(text, x + 5, height / 2 + 1);
        }
    }
}

/**
 * The threads on a CPU in each column; or, in a trace without CPU time, those inside a phase.
 * @param {number} width
 */
function measureOverview(width) {
    const measured = trace.lanes.filter((lane) => lane.hasCpu);
    const profile = new Float64Array(width);
    const add = (/** @type {Lane} */ lane, /** @type {number} */ track, sign = 1) => {
        coverage(lane.whole.tracks.get(track) || [], width, trace).forEach((share, x) => {
            profile[x] += sign * share;
        });
    };

    for (const lane of measured) {
        add(lane, Track.THREADS);
        add(lane, Track.OFF_CPU, -1);
    }
    if (!measured.length) {
        trace.lanes.forEach((lane) => add(lane, Track.PHASES));
    }
    fill(byId('overview-label'), measured.length ? 'Threads on CPU' : 'Threads in a phase');
    return { profile, peak: Math.max(1, ...profile), version: trace.version };
}

function paintOverview() {
    const { context, width, height } = clearSurface('overview');
    const place = (/** @type {number} */ time) =>
        (time - trace.from) / (trace.to - trace.from) * width;

    if (overview.profile.length !== width || overview.version !== trace.version) {
        overview = measureOverview(width);
    }
    const left = Math.min(Math.round(place(view.from)), width - 2);
    const right = Math.max(Math.round(place(view.to)), left + 2);

    context.fillStyle = colourOf('running');
    overview.profile.forEach((threads, x) => {
        const size = Math.max(threads, 0) / overview.peak * (height - 5);

        context.globalAlpha = x >= left && x < right ? 0.6 : 0.22;
        context.fillRect(x, height - 1 - size, 1, size);
    });
    context.globalAlpha = 1;
    context.fillStyle = colourOf('line');
    context.fillRect(0, height - 1, width, 1);
    context.fillStyle = colourOf('accent');
    search.matches?.timeBins.forEach((isFound, bin) =>
        isFound && context.fillRect(Math.floor(bin / TIME_BINS * width), height - 5, 2, 4));
    stalls.forEach(({ span }) => paintStallFlag(context, place((span.start + span.end) / 2), 1));
    if (right - left < width) {
        context.strokeStyle = colourOf('accent');
        context.lineWidth = 2;
        context.strokeRect(left, 1, right - left, height - 2);
    }
}

/**
 * A drag on the overview chooses a range, or moves the one it starts in. A click goes there.
 * @param {Position} start
 * @returns {Drag}
 */
function dragOverview(start) {
    const timeOf = (/** @type {Position} */ { x }) => trace.from +
        Math.min(Math.max(x / byId('overview').clientWidth, 0), 1) * (trace.to - trace.from);
    const { from, to } = view;
    const pressed = timeOf(start);
    const isInside = pressed >= from && pressed <= to && to - from < trace.to - trace.from;

    return {
        move(position) {
            const time = timeOf(position);

            if (isInside) {
                showRange(from + time - pressed, to + time - pressed);
            } else {
                showRange(Math.min(pressed, time), Math.max(pressed, time));
            }
        },
        end(moved) {
            if (!moved) {
                showRange(pressed - (to - from) / 2, pressed + (to - from) / 2);
            }
        },
    };
}
