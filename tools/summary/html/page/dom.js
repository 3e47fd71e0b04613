// Builds the document. Strings enter it here, and only as text nodes.
'use strict';

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {HTMLElement} parent
 * @param {Content[]} children
 */
function fill(parent, ...children) {
    parent.replaceChildren(
        ...children.map((child) => (typeof child === 'string' ? visible(child) : child)));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {Content[]} children
 */
function element(tag, className, ...children) {
    const made = document.createElement(tag);

    if (className) {
        made.className = className;
    }
    fill(made, ...children);
    return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Content[]} children
 */
function button(className, action, ...children) {
    const made = element('button', className, ...children);

    made.addEventListener('click', action);
    return made;
}

/** @param {string} colour the name of a CSS variable */
function swatch(colour) {
    const made = element('i', 'swatch');

    made.style.setProperty('--swatch', `var(--${colour})`);
    return made;
}

/** @param {Fact[]} facts */
function factList(facts) {
    return element('dl', '',
        ...facts.flatMap(([term, value]) => [element('dt', '', term), element('dd', '', value)]));
}

/**
 * Clears a canvas, sized for the screen's pixels, to be drawn on in CSS pixels.
 * @param {string} id
 * @returns {Surface}
 */
function clearSurface(id) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    const width = Math.max(canvas.clientWidth, 1);
    const height = Math.max(canvas.clientHeight, 1);

    canvas.width = Math.ceil(width * devicePixelRatio);
    canvas.height = Math.ceil(height * devicePixelRatio);
    context.scale(canvas.width / width, canvas.height / height);
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = 'middle';
    context.imageSmoothingEnabled = false;
    return { context, width, height };
}

/**
 * Follows a drag of the main button. Positions are from the element's top left at the press.
 * @param {HTMLElement} target
 * @param {(start: Position, event: PointerEvent) => Drag | null} begin
 */
function onDrag(target, begin) {
    target.addEventListener('pointerdown', (press) => {
        if (press.button !== 0) {
            return;
        }
        const { left, top } = target.getBoundingClientRect();
        const place = (/** @type {PointerEvent} */ event) =>
            ({ x: event.clientX - left, y: event.clientY - top });
        const drag = begin(place(press), press);
        const listening = new AbortController();
        const options = { signal: listening.signal };
        let moved = false;

        if (!drag) {
            return;
        }
        target.setPointerCapture(press.pointerId);
        target.addEventListener('pointermove', (event) => {
            moved = moved ||
                Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 3;
            if (moved) {
                drag.move(place(event));
            }
        }, options);
        for (const type of ['pointerup', 'pointercancel']) {
            target.addEventListener(type, () => {
                listening.abort();
                drag.end(moved);
            }, options);
        }
    });
}
