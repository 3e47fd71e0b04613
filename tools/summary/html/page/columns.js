// Draws what is too small or too many to draw one by one, as a column for each pixel.
'use strict';

const COLUMN_COLOURS = [...NAME_COLOURS, 'lock', 'hold', 'call', 'gap', 'dimmed'];
const COLUMN_COLOUR_INDEX = new Map(COLUMN_COLOURS.map((colour, index) => [colour, index]));

const columnCanvas = document.createElement('canvas');

/**
 * Shares `amount` out over the columns from `left` to `right`, which need not be whole or in sight.
 * @param {Float64Array} columns
 * @param {number} left
 * @param {number} right
 * @param {number} amount
 */
function spread(columns, left, right, amount) {
    const first = Math.max(Math.floor(left), 0);

    if (right <= left) {
        columns[Math.min(first, columns.length - 1)] += amount;
        return;
    }
    for (let x = first; x < right && x < columns.length; x++) {
        columns[x] += amount * (Math.min(right, x + 1) - Math.max(left, x)) / (right - left);
    }
}

/**
 * The share of each column's time that the spans fill.
 * @param {Span[]} spans
 * @param {number} width
 * @param {{from: number, to: number}} range
 */
function coverage(spans, width, { from, to }) {
    const columns = new Float64Array(width);
    const scale = width / (to - from);

    for (const span of spans) {
        spread(columns, (span.start - from) * scale, (span.end - from) * scale, span.busy * scale);
    }
    return columns;
}

/**
 * Stacks the colours of each column in proportion to their weights. A column with a search match
 * shows the matches alone.
 * @param {Surface} surface
 * @param {Box} box
 * @param {Map<string, Float64Array>} weights by colour
 * @param {(total: number, x: number) => number} opacity
 * @param {boolean} hatched
 */
function paintColumns({ context, width }, box, weights, opacity, hatched = false) {
    const layers = [...weights].sort(([a], [b]) =>
        (COLUMN_COLOUR_INDEX.get(a) || 0) - (COLUMN_COLOUR_INDEX.get(b) || 0))
        .map(([colour, columns]) => ({
            columns, dimmed: colour === 'dimmed', rgb: parseInt(colourOf(colour).slice(1), 16),
        }));
    const image = new ImageData(width, box.height);

    for (let x = 0; x < width; x++) {
        const present = layers.filter((layer) => layer.columns[x] > 0);
        const shown = present.length > 1 ? present.filter((layer) => !layer.dimmed) : present;
        const total = shown.reduce((sum, layer) => sum + layer.columns[x], 0);
        const alpha = 255 * Math.min(opacity(total, x), 1);
        let y = 0;
        let below = 0;

        for (const { columns, rgb } of shown) {
            below += columns[x];
            for (const end = Math.round(below / total * box.height); y < end; y++) {
                const at = (y * width + x) * 4;

                image.data[at] = rgb >> 16;
                image.data[at + 1] = rgb >> 8 & 255;
                image.data[at + 2] = rgb & 255;
                image.data[at + 3] = hatched && (x + y) % 6 === 0 ? alpha / 2 : alpha;
            }
        }
    }
    columnCanvas.width = width;
    columnCanvas.height = box.height;
    columnCanvas.getContext('2d')?.putImageData(image, 0, 0);
    context.drawImage(columnCanvas, 0, box.top);
}

/**
 * Tints each column by its share, from 0 to 1.
 * @param {Surface} surface
 * @param {Box} box
 * @param {string} colour
 * @param {Float64Array} shares
 */
function paintShares({ context, width }, box, colour, shares, strength = 1) {
    const level = (/** @type {number} */ x) => Math.round(Math.min(shares[x], 1) * 16) / 16;

    context.fillStyle = colourOf(colour);
    for (let x = 0, start = 0; x < width; x++) {
        if (x + 1 === width || level(x + 1) !== level(x)) {
            if (level(x) > 0) {
                context.globalAlpha = level(x) * strength;
                context.fillRect(start, box.top, x + 1 - start, box.height);
            }
            start = x + 1;
        }
    }
    context.globalAlpha = 1;
}
