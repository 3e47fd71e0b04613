// A GHC heap profile as a stacked plot: a process's largest bands, and the rest as one.
'use strict';

const HEAP_TAB = 'Heap profile';

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
    const made = document.createElementNS('http://www.w3.org/2000/svg', tag);

    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, String(value)));
    return made;
}

/**
 * The layers from the bottom up. They are chosen by area, so a brief peak hides no lasting band.
 * @param {HeapBand[]} bands
 * @param {HeapReading[]} censuses
 */
function heapLayers(bands, censuses) {
    const area = (/** @type {HeapBand} */ band) =>
        band.timeline.reduce((sum, { bytes }) => sum + bytes, 0);
    const layers = [...bands].sort((a, b) => area(b) - area(a)).slice(0, NAME_COLOURS.length)
        .map((band, index) => ({
            name: band.name,
            colour: NAME_COLOURS[index],
            sizes: band.timeline.map(({ bytes }) => bytes),
        }));
    const rest = censuses.map(
        ({ bytes }, index) => layers.reduce((left, { sizes }) => left - sizes[index], bytes));

    return rest.some(Boolean) ? [...layers, { name: '(other bands)', colour: 'call', sizes: rest }]
        : layers;
}

/**
 * @param {HeapBand[]} bands of one process
 * @param {HeapReading[]} censuses
 * @param {string} title
 */
function heapPlot(bands, censuses, title) {
    const layers = heapLayers(bands, censuses);
    const peak = censuses.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    const [from, to] = [censuses[0].time_ns, censuses[censuses.length - 1].time_ns];
    const places = censuses.map(({ time_ns }) => 100 * (time_ns - from) / (to - from || 1));
    const picture = shape('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' });
    const cursor = shape('line', { y1: 0, y2: 100 });
    const heading = element('p', '');
    const legend = element('ul', '');
    const frame = element('div', '');
    let floor = censuses.map(() => 0);

    /** @param {number[]} heights */
    const outline = (heights) => heights.flatMap((bytes, index) =>
        (censuses.length > 1 ? [places[index]] : [0, 100])
            .map((x) => `${x.toFixed(2)},${(100 - 100 * bytes / peak.bytes).toFixed(2)}`));

    /** @param {number} index of a census */
    function show(index) {
        const { time_ns: time, bytes } = censuses[index];

        cursor.setAttribute('x1', String(places[index]));
        cursor.setAttribute('x2', String(places[index]));
        fill(heading, `${title}${formatSize(bytes)} at ${formatDuration(time)}`,
            censuses[index] === peak ? ', the peak' : '');
        fill(legend, ...layers.map(({ name, colour, sizes }) => element('li', '', swatch(colour),
            element('b', '', formatSize(sizes[index])), name.slice(0, 400))).reverse());
    }

    for (const { colour, sizes } of layers) {
        const ceiling = floor.map((bytes, index) => bytes + sizes[index]);
        const layer = shape('polygon',
            { points: [...outline(ceiling), ...outline(floor).reverse()].join(' ') });

        layer.style.setProperty('fill', `var(--${colour})`);
        picture.append(layer);
        floor = ceiling;
    }
    picture.append(cursor);
    picture.addEventListener('pointermove', (event) => {
        const { left, width } = picture.getBoundingClientRect();
        const distances = places.map((x) => Math.abs(x - 100 * (event.clientX - left) / width));

        show(distances.indexOf(Math.min(...distances)));
    });
    picture.addEventListener('pointerleave', () => show(censuses.indexOf(peak)));
    show(censuses.indexOf(peak));
    frame.append(heading, picture, element('p', 'muted',
        ...[from, to].map((time) => element('span', '', formatDuration(time)))));
    return element('figure', 'heap', frame, legend);
}

/**
 * @param {Report} report
 * @returns {Content[]} a plot for each process
 */
function heapPlots({ summary }) {
    const pids = [...new Set(summary.heap_profile.map(({ pid }) => pid))];

    return pids.map((pid) => {
        const own = summary.heap_profile.filter((band) => band.pid === pid);
        const times = own[0].timeline.map(({ time_ns }) => time_ns);
        const totals = new Map(summary.heap_censuses.filter((census) => census.pid === pid)
            .map((census) => [census.time_ns, census.bytes]));

        // Two runs may have had one pid, and then only the one with the largest band is drawn.
        return heapPlot(
            own.filter(({ timeline }) => timeline.length === times.length &&
                timeline[0].time_ns === times[0]),
            times.map((time) => ({ time_ns: time, bytes: totals.get(time) || 0 })),
            pids.length > 1 ? `Process ${pid}: ` : '');
    });
}
