// Keeps the view, the selection and the arrangement in the URL, so that a reload or a link has
// them.
'use strict';

const SAVE_DELAY_MS = 150;

const address = {
    /** What the URL asks for. Each part is taken out once it has been restored. */
    wanted: new URLSearchParams(location.hash.slice(1)),
    timer: 0,
};

/** @param {string} key of a list such as "3,4:1.5" */
function wantedNumbers(key) {
    const numbers = (address.wanted.get(key) || '').split(/[,:]/).filter(Boolean).map(Number);

    return numbers.every(Number.isFinite) ? numbers : [];
}

/** @returns {(Lane | Plot)[]} */
function arrangeables() {
    return [...trace.lanes, ...trace.plots];
}

function currentAddress() {
    const ids = (/** @type {(one: Lane | Plot) => boolean} */ test) =>
        arrangeables().filter(test).map(({ id }) => id).join();
    const { selected, range } = view;
    const isZoomed = view.from > trace.from || view.to < trace.to;
    const foldsByDefault = trace.lanes.length > MOST_UNFOLDED;
    const parts = {
        view: isZoomed ? `${Math.floor(view.from)},${Math.ceil(view.to)}` : '',
        range: range?.join() || '',
        select: selected
            ? [selected.lane.id, selected.track, selected.span.start, selected.span.end].join()
            : '',
        row: !selected && view.link ? JSON.stringify(view.link) : '',
        [search.isWhole ? 'name' : 'search']: search.input.value,
        tab: drawer.chosen,
        pin: ids((one) => one.pinned),
        hide: ids((one) => one.hidden),
        fold: ids((one) => 'folded' in one && one.folded !== foldsByDefault),
        size: arrangeables().filter(({ scale }) => scale !== 1)
            .map(({ id, scale }) => `${id}:${scale.toFixed(2)}`).join(),
    };

    return Object.entries({ ...parts, ...Object.fromEntries(address.wanted) })
        .filter(([, value]) => value)
        .map(([key, value]) => `${key}=${encodeURIComponent(value)}`)
        .join('&').replace(/%2C|%3A/g, decodeURIComponent);
}

function saveAddress() {
    const hash = currentAddress();

    address.timer = 0;
    if (hash !== location.hash.slice(1)) {
        history.replaceState(null, '', hash ? `#${hash}` : location.href.split('#')[0]);
    }
}

/** The server may not have come to every lane yet, so this waits for the end of its reading. */
function restoreArrangement() {
    const sizes = wantedNumbers('size');

    for (const one of arrangeables()) {
        const size = sizes.findIndex((id, index) => index % 2 === 0 && id === one.id);

        one.pinned = one.pinned || wantedNumbers('pin').includes(one.id);
        one.hidden = one.hidden || wantedNumbers('hide').includes(one.id);
        one.scale = size >= 0 ? clampScale(sizes[size + 1] || 1) : one.scale;
        if ('folded' in one && wantedNumbers('fold').includes(one.id)) {
            one.folded = trace.lanes.length <= MOST_UNFOLDED;
        }
    }
    if (trace.reached >= trace.to) {
        ['pin', 'hide', 'size', 'fold'].forEach((key) => address.wanted.delete(key));
    }
}

/** Follows a link to a row without moving the view, which the URL gives too. */
function restoreRow() {
    const { from, to } = view;

    try {
        followLink(JSON.parse(address.wanted.get('row') || ''));
    } catch (error) {
        showSelection(null);
    }
    address.wanted.delete('row');
    showRange(from, to);
}

/** The selected instance is known again only once the detail that has it has come. */
async function restoreSelection() {
    const [id, track, start, end] = wantedNumbers('select');
    const lane = trace.lanesById.get(id);

    if (address.wanted.has('row') && trace.report) {
        restoreRow();
    }
    if (trace.reached < trace.to || !address.wanted.has('select')) {
        return;
    }
    address.wanted.delete('select');
    if (!lane || end === undefined) {
        return;
    }
    const item = await findInstance(lane, start, end,
        (one) => one.track === track && one.span.start === start && one.span.end === end);

    if (item && !view.selected) {
        select(item);
        revealLane(lane, track);
    }
}

function startAddress() {
    const { wanted } = address;
    const [shown, range] = [wantedNumbers('view'), wantedNumbers('range')];

    if (shown.length === 2) {
        showRange(shown[0], shown[1]);
    }
    if (range.length === 2) {
        chooseRange([range[0], range[1]]);
    }
    if (wanted.get('name') || wanted.get('search')) {
        search.input.value = wanted.get('name') || wanted.get('search') || '';
        runSearch(wanted.has('name'));
    }
    if (wanted.has('tab')) {
        chooseTab(wanted.get('tab') || '');
    }
    [...wanted.keys()].filter((key) => !/^(select|row|pin|hide|size|fold)$/.test(key))
        .forEach((key) => wanted.delete(key));
    view.painters.push(() => {
        address.timer = address.timer || setTimeout(saveAddress, SAVE_DELAY_MS);
    });

    // The user has pasted another link to this page.
    addEventListener('hashchange', () => location.reload());
}
