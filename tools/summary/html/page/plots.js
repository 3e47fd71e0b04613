// Draws counters and memory, scaled to what is in view. A reading holds until the next one.
'use strict';

const PLOT_PADDING = 5;

/**
 * @param {Plot} plot
 * @param {Figure} value
 */
function formatReading({ inBytes }, value) {
    return inBytes ? formatSize(value) : formatCount(value);
}

/**
 * The readings that count between two times, as one; null before the first.
 * @param {Detail} detail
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
function readingsAt({ shown, end }, x, width) {
    const step = (view.to - view.from) / width;
    const time = view.from + x * step;

    if (time > Math.min(end, shown.to, trace.reached) || time + step < shown.from) {
        return null;
    }
    if (shown.cell <= step) {
        return readingsBetween(shown, time, time + step);
    }
    const start = Math.floor(time / shown.cell) * shown.cell;

    return readingsBetween(shown, start, start + shown.cell - 1);
}

/**
 * The readings of each of a plot's series in a pixel. The heap and the RSS are sampled, so where
 * more is live than the heap's last sample can hold, the samples that follow are nearer the truth.
 * @param {Plot} plot
 * @param {number} x
 * @param {number} width
 */
function plotReadingsAt({ series }, x, width) {
    const readings = series.map((one) => readingsAt(one, x, width));
    const of = (/** @type {string} */ kind) =>
        readings.find((reading, index) => reading && series[index].kind === kind)?.max ?? NaN;

    return !(of('live') > of('heap')) ? readings : readings.map((reading, index) => {
        const { kind, shown, whole } = series[index];
        const [next] = [shown, whole].flatMap(({ points }) =>
            points[firstWhere(points, ({ time }) => time > (reading?.time ?? Infinity))] || []);

        return reading && kind !== 'live' && next?.max > reading.max
            ? { ...reading, min: next.max, max: next.max } : reading;
    });
}

/**
 * The scale starts at zero unless that would flatten the readings. Memory's always does, since
 * its series are there to be compared.
 * @param {Plot} plot
 * @param {number} least
 * @param {number} most
 */
function scaleOf(plot, least, most) {
    const reachesZero = (plot.isMemory && plot.series.length > 1) || least === most ||
        Math.min(Math.abs(least), Math.abs(most)) <= most - least;

    return reachesZero ? [Math.min(least, 0), Math.max(most, 0)] : [least, most];
}

/**
 * @param {Surface} surface
 * @param {Band} band
 * @param {Plot} plot
 * @param {number} top
 */
function paintPlot({ context, width }, band, plot, top) {
    const columns = Array.from({ length: width }, (_, x) => plotReadingsAt(plot, x, width));
    const known = columns.flat().flatMap((reading) => reading || []);
    const least = Math.min(...known.map(({ min }) => min));
    const most = Math.max(...known.map(({ max }) => max));
    const [floor, ceiling] = scaleOf(plot, least, most);
    const yOf = (/** @type {number} */ value) => top + PLOT_PADDING +
        Math.round((ceiling - value) / (ceiling - floor || 1) * (band.height - 2 * PLOT_PADDING));
    const base = yOf(Math.min(Math.max(0, floor), ceiling));
    const format = (/** @type {number} */ value) => (plot.inBytes && least !== most &&
        formatSize(least) === formatSize(most) ? `${formatCount(value)} B` : formatReading(plot,
            value));
    const scale = !known.length ? '' : plot.isMemory && !floor ? `up to ${format(most)}`
        : least === most ? format(most) : `${format(least)} to ${format(most)}`;

    plot.series.forEach((series, index) => {
        const line = new Path2D();
        const area = new Path2D();

        columns.forEach(({ [index]: reading }, x) => {
            if (reading) {
                const high = yOf(reading.max);

                area.rect(x, Math.min(high, base), 1, Math.abs(base - high));
                line.rect(x, high - 1, 1, yOf(reading.min) - high + 1.5);
            }
        });
        context.fillStyle = colourOf(series.colour);

        // An area would suggest a size, which it is only from zero.
        context.globalAlpha = floor > 0 || ceiling < 0 ? 0 : plot.series.length > 1 ? 0.16 : 0.3;
        context.fill(area);
        context.globalAlpha = 1;
        context.fill(line);
    });
    if (scale && !showScale(band, scale)) {
        context.fillStyle = colourOf('page');
        context.globalAlpha = 0.8;
        context.fillRect(2, top + 8, context.measureText(scale).width + 8, 14);
        context.globalAlpha = 1;
        context.fillStyle = colourOf('muted');
        context.fillText(scale, 6, top + 15.5);
    }
}
