// The list of a search's matches, with their histogram and groups. For a page in a file, this also
// does what the server's matches.c does.
'use strict';

const BUCKETS_PER_OCTAVE = 4;
const TIME_BINS = 1000;
const LISTED_MATCHES = 1000;
const MOST_FIELD_COLUMNS = 12;

/**
 * @param {Item} item
 * @param {string} key
 */
function valueUnder(item, key) {
    if (key === '#name') {
        return item.span.name.text;
    }
    if (key === '#thread') {
        return item.thread || threadAt(item.lane, item.span.start);
    }
    return fieldsOf(item.span).get(key) ?? '';
}

/** @param {Item} item */
function durationOf({ track, span }) {
    return track !== Track.MARKS && span.count === 1 && hasDuration(span) ? span.busy : null;
}

/**
 * Numbers come before texts, and those before nothing, whichever the direction.
 * @param {Item[]} items
 */
function sortMatches(items) {
    const { sort } = search;
    const direction = search.descends ? -1 : 1;

    return items.map((item) => {
        const value = sort === '#time' ? item.span.start
            : sort === '#duration' ? durationOf(item) ?? '' : valueUnder(item, sort);
        const number = value === '' ? NaN : Number(value);

        return { item, value, number, rank: value === '' ? 2 : Number(Number.isNaN(number)) };
    }).sort((a, b) => a.rank - b.rank ||
        direction * (a.rank ? Number(a.value > b.value) - Number(a.value < b.value)
            : a.number - b.number) || a.item.span.start - b.item.span.start)
        .map(({ item }) => item);
}

/** @param {Item[]} items */
function groupMatches(items) {
    /** @type {Map<string, Group>} */
    const groups = new Map();

    for (const item of search.by ? items.filter(({ span }) => span.count === 1) : []) {
        const value = valueUnder(item, search.by);
        const group = groups.get(value) || { value, count: 0, timed: 0, sum: 0, max: 0 };
        const duration = durationOf(item);

        group.count++;
        group.timed += Number(duration !== null);
        group.sum += duration || 0;
        group.max = Math.max(group.max, duration || 0);
        groups.set(value, group);
    }
    return [...groups.values()].sort((a, b) => b.sum - a.sum || b.count - a.count);
}

/** How many events might match, although the page has lost their details or their names. */
function countUnsearched() {
    let count = 0;

    for (const [track, spans] of trace.lanes.flatMap((lane) => [...lane.whole.tracks])) {
        const hasNotes = track !== Track.OFF_CPU && track <= Track.INNER_CALLS;

        for (const span of spans) {
            const lacksDetails = span.count > 1
                ? hasNotes || span.flags & (Flag.PAYLOAD | Flag.TASK) : span.note.endsWith('…');

            if (!span.matches && (span.flags & Flag.MIXED || (lacksDetails && !search.isWhole))) {
                count += span.count;
            }
        }
    }
    return trace.lanes.reduce((sum, lane) => sum + lane.hiddenSpans, count);
}

/**
 * @param {Item[]} found
 * @returns {Matches}
 */
function matchesAmong(found) {
    const buckets = new Array(64 * BUCKETS_PER_OCTAVE).fill(0);
    const timeBins = new Array(TIME_BINS).fill(0);
    const count = found.reduce((sum, { span }) => sum + span.count, 0);

    for (const item of found) {
        const share = (item.span.start - trace.from) / (trace.to - trace.from + 1);
        const duration = durationOf(item);

        timeBins[Math.floor(share * TIME_BINS)] = 1;
        if (duration !== null) {
            buckets[Math.floor(BUCKETS_PER_OCTAVE * Math.log2(Math.max(duration, 1)))]++;
        }
    }
    return {
        count,
        items: sortMatches(found),
        passedOver: 0,
        buckets,
        timeBins,
        groups: groupMatches(found),
        ungrouped: 0,
        aggregated: count - found.filter(({ span }) => span.count === 1).length,
        isRough: found.some(({ span }) => span.flags & Flag.MIXED),
        unsearched: countUnsearched(),
    };
}

/**
 * @param {PackedMatches} packed
 * @param {boolean} isReversed it was asked for in the opposite order, to page backwards
 * @returns {Matches}
 */
function unpackMatches(packed, isReversed) {
    const { count, passed_over: passedOver, buckets, time_bins: timeBins, groups } = packed;
    const items = packed.items.flatMap((one) =>
        unpackInstance(one, one.name).map((item) => ({ ...item, thread: one.thread })));

    return {
        count,
        items: isReversed ? items.reverse() : items,
        passedOver: isReversed ? count - passedOver - items.length : passedOver,
        buckets,
        timeBins,
        groups,
        ungrouped: packed.ungrouped,
        aggregated: 0,
        isRough: false,
        unsearched: 0,
    };
}

/** @param {number[]} buckets */
function histogram(buckets) {
    const first = buckets.findIndex(Boolean);
    const end = buckets.length - [...buckets].reverse().findIndex(Boolean);
    const edge = (/** @type {number} */ index) => formatDuration(2 ** (index / BUCKETS_PER_OCTAVE));
    const tallest = Math.log1p(Math.max(...buckets));

    if (first < 0) {
        return [];
    }
    const bars = buckets.slice(first, end).map((count, index) => {
        const bar = element('i', '');

        bar.style.height = count ? `${Math.max(Math.log1p(count) / tallest * 100, 4)}%` : '0';
        bar.title = `${formatCount(count)} from ${edge(first + index)} ` +
            `to ${edge(first + index + 1)}`;
        return bar;
    });

    return [element('figure', 'histogram', element('div', '', ...bars), element('figcaption', '',
        ...[edge(first), 'durations; both axes are logarithmic', edge(end)]
            .map((text) => element('span', '', text))))];
}

/**
 * @param {Item[]} items
 * @param {string[]} fields
 * @returns {Table}
 */
function matchTable(items, fields) {
    const has = (/** @type {(item: Item) => unknown} */ test) => items.some(test);
    /** @type {[string, string, (item: Item) => string][]} the key, the heading and a cell */
    const columns = [
        ['#name', 'Name', (item) => item.span.name.text || kindOf(item.track, item.span)],
        ['#time', 'Time', ({ span }) => formatTime(span.start, 1000, trace.to)],
        ['#duration', 'Duration', (item) => (item.span.count > 1
            ? `${formatCount(item.span.count)} aggregated` : formatDuration(durationOf(item)))],
        ['#thread', 'Thread', (item) => valueUnder(item, '#thread')],
        ...fields.map(/** @returns {[string, string, (item: Item) => string]} */
            (key) => [key, key || 'Text', (item) => valueUnder(item, key)]),
    ];
    const shown = columns.filter(([key]) =>
        key !== '#duration' || has(({ track, span }) => track !== Track.MARKS || span.count > 1));

    return {
        tab: 'Matches',
        total: items.length,
        columns: shown.map(([key, heading], index) => ({
            heading,
            kind: !index ? 'name' : key === '#time' || key === '#duration' ? 'figure' : 'text',
            order: key !== search.sort ? undefined : search.descends ? 'descending' : 'ascending',
            sort: key ? () => {
                search.descends = key === search.sort ? !search.descends : key === '#duration';
                search.sort = key;
                findMatches();
            } : null,
        })),
        rows: items.map((item, place) => ({
            cells: shown.map(([, , cell]) => cell(item)),
            figures: [],
            activate: () => showMatch(place, goTo),
        })),
    };
}

/**
 * @param {Group[]} groups
 * @returns {Table}
 */
function groupTable(groups) {
    const headings = groups.some(({ timed }) => timed) ? ['Count', 'Total', 'Mean', 'Max']
        : ['Count'];

    return {
        tab: 'Matches',
        total: groups.length,
        columns: [{ heading: search.by.replace('#', ''), kind: 'text' }, ...headings.map(
            /** @returns {Column} */ (heading) => ({ heading, kind: 'figure' }))],
        rows: groups.map(({ value, count, timed, sum, max }) => {
            const times = timed ? [sum, sum / timed, max] : [null, null, null];

            return {
                cells: [value || '(none)', formatCount(count), ...times.map(formatDuration)],
                figures: [null, count, ...times],
            };
        }),
    };
}

/** @param {string[]} fields */
function groupChooser(fields) {
    const chooser = /** @type {HTMLSelectElement} */ (element('select', ''));

    for (const key of new Set(['', ...fields, '#name', '#thread', search.by])) {
        chooser.add(new Option(visible(key.replace(/^#/, '')) || 'nothing', key));
    }
    chooser.value = search.by;
    chooser.addEventListener('change', () => {
        search.by = chooser.value;
        findMatches();
    });
    return element('label', '', 'Group by ', chooser);
}

/**
 * What the list leaves out, as sentences.
 * @param {Matches} matches
 * @param {number} listed
 */
function matchWarnings({ count, items, aggregated, unsearched, ungrouped, passedOver }, listed) {
    const isCut = listed < (page.is_served ? count : items.length) && !search.by;
    const counters = trace.plots.filter(({ title }) => !search.isWhole && holdsQuery(title));

    return [
        isCut ? `The list has ${formatCount(listed)} of them, ${passedOver
            ? `after the first ${formatCount(passedOver)}` : 'the first in its order'}.` : '',
        aggregated ? `${formatCount(aggregated)} are aggregated in this page, so they have no ` +
            'fields, and are not in the histogram or the groups.' : '',
        unsearched ? `${formatPlural(unsearched, 'event')} could not be searched, since this ` +
            'page has them aggregated or cut short. To search them all: ' +
            `evlog-view${page.filters}${page.inputs}` : '',
        ungrouped ? `${formatCount(ungrouped)} are in further groups that are not shown.` : '',
        counters.length ? `Counters are not searched, but ${counters[0].title} has a plot.` : '',
        trace.isLive ? 'These are the matches at the time of the search.' : '',
    ].filter(Boolean);
}

function matchSection() {
    const { matches } = search;

    if (!matches) {
        return [element('p', 'muted', 'Searching…')];
    }
    const items = matches.items.slice(0, LISTED_MATCHES);
    const fields = [...new Set(items.flatMap(({ span }) => [...fieldsOf(span).keys()]))];
    const about = element('div', '',
        element('h2', '',
            `${formatCount(matches.count)} ${matches.count === 1 ? 'match' : 'matches'}`),
        groupChooser(fields.filter(Boolean)),
        ...matchWarnings(matches, items.length).map((text) => element('p', 'muted', text)));

    return [
        element('div', 'match-head', about, ...histogram(matches.buckets)),
        ...!items.length ? [] : sortableTable(search.by
            ? groupTable(matches.groups) : matchTable(items, fields.slice(0, MOST_FIELD_COLUMNS))),
    ];
}
