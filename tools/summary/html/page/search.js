// Finds spans by name or by their details, dims the rest, and steps through them.
'use strict';

const TYPING_DELAY_MS = 250;

const search = {
    input: /** @type {HTMLInputElement} */ (byId('search')),
    /** In lower case, unless it `isWhole`: then it is all of a name. */
    query: '',
    isWhole: false,
    /** The list's order and grouping: "#time", "#duration", "#name", "#thread" or a field. */
    sort: '#time',
    descends: false,
    by: '',
    /** @type {Matches | null} null while they are being looked for */
    matches: null,
    /** The place in their list of the one last stepped to. */
    place: -1,
    /** @type {AbortController | null} */
    fetching: null,
    /** @type {Promise<void>} settles when the latest search has ended */
    ending: Promise.resolve(),
    /** Brings the flame graph in line with the names that match, once there is one. */
    dimFlame: () => {},
};

/** @param {string} text */
function holdsQuery(text) {
    return text !== '' && (text.toLowerCase().includes(search.query) ||
        (search.query.includes('\\') && visible(text).toLowerCase().includes(search.query)));
}

/**
 * Marks what matches among the spans that the page has.
 * @returns {Item[]} those of the whole trace's own spans
 */
function markMatches() {
    const { query, isWhole } = search;
    /** @type {Item[]} */
    const found = [];

    for (const name of names.values()) {
        name.matches = !query || (isWhole ? name.text === query : holdsQuery(name.text));
    }
    const test = (/** @type {Span} */ span) => {
        span.matches = span.name.matches || (!isWhole && holdsQuery(span.note));
        return span.matches && query !== '';
    };
    for (const lane of trace.lanes) {
        for (const [track, spans] of lane.whole.tracks) {
            spans.filter(test).forEach((span) => found.push({ lane, track, span }));
        }
        lane.part?.tracks.forEach((spans) => spans.forEach(test));
        // A kept instance counts in its group, unless only its details match.
        found.push(...lane.kept.filter(({ span }) => test(span) && !span.name.matches));
    }
    return found;
}

/** For spans that have just come from the server. */
function markDetailMatches() {
    if (view.searching) {
        markMatches();
    }
}

function showMatchCount(progress = '') {
    const { matches, place } = search;
    const before = (matches?.items || []).slice(0, Math.max(place, 0))
        .reduce((sum, { span }) => sum + span.count, matches?.passedOver || 0);
    const text = !matches ? progress || 'Searching…' : [
        place >= 0 ? `${formatCount(before + 1)} of ` : '',
        matches.isRough ? 'about ' : '',
        `${formatCount(matches.count)} found`,
        matches.unsearched ? `; ${formatCount(matches.unsearched)} not searched` : '',
    ].join('');

    fill(byId('matches'), view.searching ? text : '');
    byId('match-buttons').hidden = !view.searching;
}

/** @param {Matches | null} matches */
function takeMatches(matches) {
    search.matches = matches;
    search.place = -1;
    for (const lane of trace.lanes) {
        lane.found = page.is_served ? matches?.items.filter((item) => item.lane === lane) || []
            : [];
    }
    showMatchCount();
    drawer.made.delete('Matches');
    showDrawer();
}

/**
 * @param {number} delay in ms
 * @param {{bound?: number, descending?: number}} paging
 */
async function fetchMatches(delay, paging = {}) {
    const fetching = new AbortController();

    search.fetching?.abort();
    search.fetching = fetching;
    takeMatches(null);
    await new Promise((resolve) => setTimeout(resolve, delay));
    try {
        /** @type {PackedMatches} */
        const packed = await ask('matches', {
            query: search.query,
            whole: Number(search.isWhole),
            sort: search.sort,
            descending: Number(search.descends),
            ...search.by ? { by: search.by } : {},
            ...paging,
        }, fetching.signal, ({ progress, count }) =>
            showMatchCount(`${formatCount(count)} so far, ${Math.floor(progress * 100)}%`));

        takeMatches(unpackMatches(packed, Boolean(paging.descending ?? search.descends) !==
            search.descends));
    } catch (error) {
        showProblem(/** @type {Error} */ (error));
        if (!fetching.signal.aborted) {
            showMatchCount('The search failed');
        }
    }
}

/** Looks again, after a change to the query, the order or the grouping. */
function findMatches(delay = 0) {
    const found = markMatches();

    search.fetching?.abort();
    if (view.searching && page.is_served) {
        search.ending = fetchMatches(delay);
    } else {
        takeMatches(view.searching ? matchesAmong(found) : null);
    }
    search.dimFlame();
}

function runSearch(isWhole = false, delay = 0, query = search.input.value) {
    search.query = isWhole ? query : query.trim().toLowerCase();
    search.isWhole = isWhole;
    search.sort = '#time';
    search.descends = false;
    search.by = '';
    view.searching = search.query !== '';
    findMatches(delay);
}

/**
 * The place of the match to step to. It may lie outside the list.
 * @param {Item[]} items
 * @param {number} direction
 */
function nextPlace(items, direction) {
    const current = isSameItem(items[search.place], view.selected)
        ? search.place : items.findIndex((item) => isSameItem(item, view.selected));

    if (current >= 0 || search.sort !== '#time' || search.descends) {
        return current + direction;
    }
    return firstWhere(items, ({ span }) => span.start >= view.from) - (direction < 0 ? 1 : 0);
}

/** @param {number} place in the list */
function showMatch(place, go = stepTo) {
    const item = search.matches?.items[place];

    if (item) {
        search.place = place;
        go(item);
        showMatchCount();
    }
}

/**
 * The server lists only so many. In order of time, a step past either end asks it for the next.
 * @param {number} direction 1 or -1
 */
async function stepSearch(direction) {
    if (page.is_served) {
        await search.ending;
    }
    const { matches } = search;

    if (!matches?.items.length) {
        return;
    }
    const { items, count, passedOver } = matches;
    const place = nextPlace(items, direction);

    if (items[place] || !page.is_served || items.length >= count || search.sort !== '#time' ||
        search.descends) {
        showMatch((place + items.length) % items.length);
        return;
    }
    const wraps = direction > 0 ? passedOver + items.length >= count : passedOver === 0;
    const edge = items[direction > 0 ? items.length - 1 : 0].span.start;
    const isAtEdge = items.some((item) => isSameItem(item, view.selected));

    await fetchMatches(0, {
        descending: Number(direction < 0),
        ...wraps ? {} : { bound: Math.max(isAtEdge ? edge + direction : Math.floor(view.from), 0) },
    });
    showMatch(direction > 0 ? 0 : (search.matches?.items.length || 0) - 1);
}

/** @param {string} name */
function listInstances(name) {
    search.input.value = visible(name);
    runSearch(true, 0, name);
    chooseTab('Matches');
}

/** @param {string} name */
function goToNextNamed(name) {
    if (!search.isWhole || search.query !== name) {
        search.input.value = visible(name);
        runSearch(true, 0, name);
    }
    stepSearch(1);
}

function clearSearch() {
    search.input.value = '';
    runSearch();
}

/** Enter leaves the box, so that the keys work on the match; there it goes on stepping. */
function startSearch() {
    search.input.addEventListener('input', () => runSearch(false, TYPING_DELAY_MS));
    search.input.addEventListener('keydown', (event) => {
        if (event.key === 'Enter' || event.key === 'Escape') {
            event.stopPropagation();
            byId('scroller').focus();
        }
        if (event.key === 'Enter') {
            stepSearch(event.shiftKey ? -1 : 1);
        } else if (event.key === 'Escape') {
            clearSearch();
        }
    });
    byId('previous').addEventListener('click', () => stepSearch(-1));
    byId('next').addEventListener('click', () => stepSearch(1));
    byId('list').addEventListener('click', () => chooseTab('Matches'));
}
