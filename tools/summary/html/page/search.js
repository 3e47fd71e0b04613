// Finds spans by name or by their details, dims the rest, and steps through them in time order.
'use strict';

const search = {
    input: /** @type {HTMLInputElement} */ (byId('search')),
    /** @type {Item[]} */
    found: [],
    /** Brings the flame graph in line with the names that match, once there is one. */
    dimFlame: () => {},
};

/**
 * @param {string} query in lower case
 * @param {boolean} whole whether it must be all of a name
 */
function markMatches(query, whole) {
    const holds = (/** @type {string} */ text) => visible(text).toLowerCase().includes(query);
    const found = [];

    for (const name of names.values()) {
        name.matches = whole ? visible(name.text).toLowerCase() === query : holds(name.text);
    }
    const test = (/** @type {Span} */ span) => {
        span.matches = span.name.matches || (!whole && span.note !== '' && holds(span.note));
        return span.matches && query !== '';
    };
    for (const lane of trace.lanes) {
        for (const [track, spans] of lane.tracks) {
            for (const span of spans.filter(test)) {
                found.push({ lane, track, span });
            }
        }
        // A kept instance counts in its group, unless only its details match.
        found.push(...lane.kept.filter(({ span }) => test(span) && !span.name.matches));
    }
    return found.sort((a, b) => a.span.start - b.span.start);
}

/** @param {number} index of the selected match, or -1 */
function showMatchCount(index) {
    const count = search.found.reduce((sum, { span }) => sum + span.count, 0);
    const isExact = !search.found.some(({ span }) => span.flags & Flag.MIXED);
    const before = search.found.slice(0, index).reduce((sum, { span }) => sum + span.count, 0);
    const place = index >= 0 ? `${formatCount(before + 1)} of ` : '';
    const total = `${isExact ? '' : 'about '}${formatCount(count)}`;

    fill(byId('matches'), view.searching ? `${place}${total} found` : '');
}

function runSearch(whole = false) {
    const query = (whole ? search.input.value : search.input.value.trim()).toLowerCase();

    view.searching = query !== '';
    search.found = markMatches(query, whole && view.searching);
    showMatchCount(-1);
    search.dimFlame();
    redraw();
}

/** @param {number} direction 1 or -1 */
function stepSearch(direction) {
    const { found } = search;
    const current = found.findIndex(({ span }) => span === view.selected?.span);
    const next = current >= 0 ? current + direction
        : firstWhere(found, ({ span }) => span.start >= view.from) - (direction < 0 ? 1 : 0);

    if (found.length) {
        const index = (next + found.length) % found.length;

        stepTo(found[index]);
        showMatchCount(index);
    }
}

/** @param {string} name */
function goToNextNamed(name) {
    search.input.value = visible(name);
    runSearch(true);
    stepSearch(1);
}

function clearSearch() {
    search.input.value = '';
    runSearch();
}

function startSearch() {
    search.input.addEventListener('input', () => runSearch());
    search.input.addEventListener('keydown', (event) => {
        if (event.key === 'Enter') {
            stepSearch(event.shiftKey ? -1 : 1);
        } else if (event.key === 'Escape') {
            clearSearch();
            byId('scroller').focus();
        }
    });
}
