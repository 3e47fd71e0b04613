// The mouse and the keyboard.
'use strict';

const KEY_ZOOM = 1.6;
const KEY_PAN = 0.15;

/** @type {number | null} where the pointer is on the plot */
let pointerX = null;

/** @param {number} factor */
function zoomByKey(factor) {
    zoomBy(factor, pointerX === null ? (view.from + view.to) / 2 : timeAt(pointerX));
}

function zoomToRange() {
    if (view.range) {
        showRange(...view.range);
    }
}

function zoomToSelection() {
    if (view.selected) {
        goTo(view.selected, view.selectedFacts);
    } else if (view.searching) {
        stepSearch(1).then(() => view.selected && goTo(view.selected));
    } else {
        zoomToRange();
    }
}

function showHelp() {
    /** @type {HTMLDialogElement} */ (byId('help')).showModal();
}

/** @type {[string[], () => void][]} */
const KEYS = [
    [['w', '+', '='], () => zoomByKey(1 / KEY_ZOOM)],
    [['s', '-'], () => zoomByKey(KEY_ZOOM)],
    [['a', 'arrowleft'], () => panBy(-KEY_PAN)],
    [['d', 'arrowright'], () => panBy(KEY_PAN)],
    [['0'], () => showRange(trace.from, trace.to)],
    [['f'], zoomToSelection],
    [[','], () => selectNeighbour(-1)],
    [['.'], () => selectNeighbour(1)],
    [['/'], () => {
        search.input.focus();
        search.input.select();
    }],
    [['?'], showHelp],
    [['escape'], () => {
        select(null);
        clearSearch();
        chooseRange(null);
    }],
];

/** @param {KeyboardEvent} event */
function pressKey(event) {
    const binding = KEYS.find(([keys]) => keys.includes(event.key.toLowerCase()));
    const isTaken = event.target === search.input || event.target instanceof HTMLSelectElement ||
        byId('help').hasAttribute('open') ||
        event.ctrlKey || event.metaKey || event.altKey;

    if (event.key === 'Enter' && event.target === byId('scroller')) {
        stepSearch(event.shiftKey ? -1 : 1);
    } else if (binding && !isTaken) {
        event.preventDefault();
        hover(null);
        binding[1]();
    }
}

/** @param {MouseEvent | null} event */
function hover(event) {
    const picked = event && pick({ x: event.offsetX, y: event.offsetY });
    const item = picked?.item || null;

    showTooltip(picked?.content, event || undefined);
    byId('plot').classList.toggle('pointing', item !== null);
    if (item?.span !== view.hovered?.span) {
        view.hovered = item;
        redraw();
    }
}

/** @param {WheelEvent} event */
function turnWheel(event) {
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;

    event.preventDefault();
    hover(null);
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        panBy((event.deltaX || event.deltaY) * unit / byId('plot').clientWidth);
    } else {
        // A pinch on a touchpad comes as small turns with Ctrl held.
        const turn = event.deltaY * unit / (event.ctrlKey ? 100 : 400);

        zoomBy(Math.exp(Math.max(Math.min(turn, 1), -1)), timeAt(event.offsetX));
    }
}

/**
 * Chooses the range that the tables are of. A click chooses none.
 * @param {Position} start
 * @param {boolean} zooms
 * @returns {Drag}
 */
function dragRange(start, zooms) {
    return {
        move({ x }) {
            const end = Math.min(Math.max(x, 0), byId('plot').clientWidth);

            view.brush = [timeAt(Math.min(start.x, end)), timeAt(Math.max(start.x, end))];
            redraw();
        },
        end() {
            chooseRange(view.brush);
            view.brush = null;
            if (zooms) {
                zoomToRange();
            }
        },
    };
}

/**
 * @param {Position} start
 * @returns {Drag}
 */
function dragPlot(start) {
    const { from, to } = view;
    const { scrollTop } = byId('scroller');

    return {
        move({ x, y }) {
            const distance = (start.x - x) / byId('plot').clientWidth * (to - from);

            byId('plot').classList.add('dragging');
            byId('scroller').scrollTop = scrollTop + start.y - y;
            showRange(from + distance, to + distance);
        },
        end(moved) {
            byId('plot').classList.remove('dragging');
            if (!moved) {
                select(pick(start)?.item || null);
            }
        },
    };
}

/**
 * @param {Position} start
 * @returns {Drag}
 */
function dragSplitter(start) {
    const height = byId('drawer').offsetHeight;

    return {
        move({ y }) {
            byId('drawer').style.height = `${Math.max(height + start.y - y, 0)}px`;
        },
        end: redraw,
    };
}

function startControls() {
    const plot = byId('plot');
    /** @type {Object<string, () => void>} */
    const buttons = {
        'zoom-in': () => zoomByKey(1 / 2),
        'zoom-out': () => zoomByKey(2),
        'zoom-all': () => showRange(trace.from, trace.to),
        'zoom-range': zoomToRange,
        'clear-range': () => chooseRange(null),
        'show-help': showHelp,
        'hide-help': () => /** @type {HTMLDialogElement} */ (byId('help')).close(),
    };

    for (const [id, action] of Object.entries(buttons)) {
        byId(id).addEventListener('click', action);
    }
    document.addEventListener('keydown', pressKey);
    plot.addEventListener('pointermove', (event) => {
        pointerX = event.offsetX;
        hover(event.buttons ? null : event);
    });
    plot.addEventListener('pointerleave', () => {
        pointerX = null;
        hover(null);
    });
    plot.addEventListener('dblclick', zoomToSelection);
    plot.addEventListener('wheel', turnWheel, { passive: false });
    byId('axis').addEventListener('wheel', turnWheel, { passive: false });
    onDrag(plot, (start, event) => (event.shiftKey ? dragRange(start, true) : dragPlot(start)));
    onDrag(byId('axis'), (start) => dragRange(start, false));
    onDrag(byId('overview'), dragOverview);
    onDrag(byId('splitter'), dragSplitter);
    byId('scroller').focus();
}
