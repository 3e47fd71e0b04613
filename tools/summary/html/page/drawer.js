// The tabs under the timeline. A section is made when it is first chosen, and keeps its state.
'use strict';

const drawer = {
    /** The title of the tab that the user chose, or empty. */
    chosen: '',
    /** @type {Report | null} the figures of the chosen range, or else of the whole trace */
    report: null,
    /** Why there is no report yet. */
    waiting: 'Reading the trace…',
    /** @type {Map<string, Content[]>} by title */
    made: new Map(),
};

/** @returns {Map<string, () => Content[]>} each tab's title and content */
function allSections() {
    const { report } = drawer;
    const tables = (report?.tables || []).filter((table) => table.tab !== 'Findings')
        .sort((a, b) => Number(a.is_minor || 0) - Number(b.is_minor || 0));
    const titles = [...new Set(tables.map((table) => table.tab))];
    /** @type {[string, () => Content[]][]} */
    const sections = titles.map((title) => [title, () => [
        ...report && title === HEAP_TAB ? heapPlots(report) : [],
        ...tableSection(tables.filter((table) => table.tab === title)),
    ]]);

    if (report && flamesOf(report).length) {
        const before = ['Phases', 'Paths', 'Functions'].map((title) => titles.indexOf(title));

        sections.splice(Math.max(...before) + 1, 0, ['Flame graph', () => flameSection(report)]);
    }
    if (view.searching) {
        sections.push(['Matches', matchSection]);
    }
    return new Map(sections);
}

function showDrawer() {
    const sections = allSections();
    const [first = ''] = drawer.report ? sections.keys() : [];
    const title = sections.has(drawer.chosen) ? drawer.chosen : first;
    const content = drawer.made.get(title) || sections.get(title)?.() ||
        [element('p', 'muted', drawer.report ? 'There are no events to show.' : drawer.waiting)];

    fill(byId('tabs'), ...[...sections.keys()].map((own) => {
        const tab = button('plain', () => {
            chooseTab(own);
            byId('tabs').querySelectorAll('button')[[...sections.keys()].indexOf(own)]?.focus();
        }, own);

        tab.setAttribute('role', 'tab');
        tab.setAttribute('aria-selected', String(own === title));
        return tab;
    }));
    if (title) {
        drawer.made.set(title, content);
    }
    if (byId('section').firstChild !== content[0]) {
        fill(byId('section'), ...content);
    }
    redraw();
}

/** @param {string} title */
function chooseTab(title) {
    drawer.chosen = title;
    showDrawer();
    byId('section').scrollTo(0, 0);
}

/** @param {Report | null} report */
function showReport(report, waiting = '') {
    if (report !== drawer.report) {
        drawer.made = new Map([...drawer.made].filter(([title]) => title === 'Matches'));
    }
    drawer.report = report;
    drawer.waiting = waiting;
    showDrawer();
}
