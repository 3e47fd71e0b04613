// Draws counters and memory. A reading holds until the next one.
'use strict';

const PLOT_PADDING = 5;

/**
 * The readings that count between two times, as one; null before the first.
 * @param {Series} series
 * @param {number} from
 * @param {number} to
 * @returns {Reading | null}
 */
function readingsBetween({ points }, from, to) {
    const first = firstWhere(points, (point) => point.time >= from);
    const held = first ? points[first - 1] : null;
    const result = held
        ? { time: held.time, last: held.last, min: held.last, max: held.last }
        : { time: NaN, last: NaN, min: Infinity, max: -Infinity };

    for (let i = first; i < points.length && points[i].time <= to; i++) {
        result.time = points[i].time;
        result.last = points[i].last;
        result.min = Math.min(result.min, points[i].min);
        result.max = Math.max(result.max, points[i].max);
    }
    return Number.isNaN(result.time) ? null : result;
}

/**
 * The readings in a pixel's time. Past the series' grain, that is the whole cell around it.
 * @param {Series} series
 * @param {number} x
 * @param {number} width
 */
function readingsAt(series, x, width) {
    const step = (view.to - view.from) / width;
    const time = view.from + x * step;

    if (series.cell <= step) {
        return readingsBetween(series, time, time + step);
    }
    const start = Math.floor(time / series.cell) * series.cell;

    return readingsBetween(series, start, start + series.cell - 1);
}

/**
 * @param {Surface} surface
 * @param {Plot} plot
 * @param {number} top
 */
function paintPlot({ context, width }, plot, top) {
    const height = PLOT_HEIGHT - 2 * PLOT_PADDING;
    const ceiling = Math.max(plot.max, 0);
    const yOf = (/** @type {number} */ value) => top + PLOT_PADDING +
        Math.round((ceiling - value) / (ceiling - plot.min || 1) * height);
    const zero = yOf(0);

    for (const series of plot.series) {
        const line = new Path2D();
        const area = new Path2D();

        for (let x = 0; x < Math.min(width, xOf(series.end, width) + 1); x++) {
            const reading = readingsAt(series, x, width);

            if (reading) {
                const high = yOf(reading.max);

                area.rect(x, Math.min(high, zero), 1, Math.abs(zero - high));
                line.rect(x, high - 1, 1, yOf(reading.min) - high + 1.5);
            }
        }
        context.fillStyle = colourOf(series.colour);
        context.globalAlpha = plot.series.length > 1 ? 0.16 : 0.3;
        context.fill(area);
        context.globalAlpha = 1;
        context.fill(line);
    }
}
