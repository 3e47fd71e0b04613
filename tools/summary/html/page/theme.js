// Light and dark, and the style sheet's colours for the canvases.
'use strict';

const NAME_COLOURS = Array.from({ length: 10 }, (_, index) => `name-${index}`);

/** @type {Map<string, string>} */
const knownColours = new Map();

/**
 * @param {string} name of a CSS variable
 * @returns {string} like "#rrggbb"
 */
function colourOf(name) {
    const colour = knownColours.get(name) ||
        getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

    knownColours.set(name, colour);
    return colour;
}

/** @param {() => void} changed */
function startTheme(changed) {
    const root = document.documentElement;
    const system = matchMedia('(prefers-color-scheme: dark)');
    const choose = (/** @type {boolean} */ dark) => {
        root.dataset.theme = dark ? 'dark' : 'light';
        knownColours.clear();
        changed();
    };

    system.addEventListener('change', () => choose(system.matches));
    byId('theme').addEventListener('click', () => choose(root.dataset.theme !== 'dark'));
    choose(system.matches);
}
