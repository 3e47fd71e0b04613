// Figures and untrusted names as text for people.
'use strict';

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs'], [1, 'ns']];
const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const UNKNOWN = '–';
const GROUPED_DIGITS = new Intl.NumberFormat('en-US');
const FRACTIONS = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 6 });
const NATURAL_ORDER = new Intl.Collator('en', { numeric: true });

/**
 * Spells out what would be invisible, or would reorder the text around it.
 * @param {string} text
 */
function visible(text) {
    return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) => {
        const code = character.charCodeAt(0);
        const digits = code.toString(16);

        if (code === 9 || code === 10) {
            return code === 9 ? '\\t' : '\\n';
        }
        return code < 128 ? `\\x${digits.padStart(2, '0')}` : `\\u${digits.padStart(4, '0')}`;
    });
}

/** @param {number} value */
function threeDigits(value) {
    const size = Math.abs(value);

    return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} ns */
function timeUnit(ns) {
    return TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.9995) || TIME_UNITS[3];
}

/** @param {Figure} ns */
function formatDuration(ns) {
    if (ns === null) {
        return UNKNOWN;
    }
    const [size, unit] = timeUnit(ns);

    return ns === 0 ? '0' : `${size === 1 ? Math.round(ns) : threeDigits(ns / size)} ${unit}`;
}

/**
 * A time with enough digits to tell it from one that is `step` later.
 * @param {number} ns
 * @param {number} step
 * @param {number} [scale] a time whose unit to use
 */
function formatTime(ns, step, scale = ns) {
    const [size, unit] = timeUnit(scale);
    const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
    const digits = (ns / size).toFixed(decimals);

    return `${digits.replace(/(\.\d{3})(\d{1,3})(\d*)/, '$1 $2 $3').trim()} ${unit}`;
}

/**
 * A time as --from and --to take it.
 * @param {number} ns
 */
function formatOptionTime(ns) {
    return `${(ns / 1e9).toFixed(9).replace(/\.?0+$/, '')}s`;
}

/** @param {Figure} count */
function formatCount(count) {
    if (count === null) {
        return UNKNOWN;
    }
    if (!Number.isInteger(count) && Math.abs(count) < 1e5) {
        return FRACTIONS.format(count);
    }
    // JSON.parse() has rounded what is past 2^53.
    return Math.abs(count) > Number.MAX_SAFE_INTEGER
        ? `≈${count.toExponential(6)}` : GROUPED_DIGITS.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatPlural(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {Figure} bytes */
function formatSize(bytes) {
    if (bytes === null) {
        return UNKNOWN;
    }
    const power = Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10);

    return power ? `${threeDigits(bytes / 1024 ** power)} ${SIZE_UNITS[power]}` : `${bytes} B`;
}

/** @param {Figure} share */
function formatShare(share) {
    return share === null ? UNKNOWN : `${(share * 100).toFixed(1)}%`;
}
