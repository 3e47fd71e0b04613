// The tabs under the timeline. A section is made when it is first chosen, and keeps its state.
'use strict';

/** @returns {[string, () => Content[]][]} each tab's title and content */
function allSections() {
    const tables = page.tables.filter((table) => table.tab !== 'Findings')
        .sort((a, b) => Number(a.is_minor) - Number(b.is_minor));
    const titles = [...new Set(tables.map((table) => table.tab))];
    /** @type {[string, () => Content[]][]} */
    const sections = titles.map(
        (title) => [title, () => tableSection(tables.filter((table) => table.tab === title))]);

    if (summary.tree.some((row) => row.total_ns)) {
        sections.splice(Math.max(titles.indexOf('Phases'), titles.indexOf('Paths')) + 1, 0,
            ['Flame graph', flameSection]);
    }
    return sections;
}

function startDrawer() {
    const tabs = allSections().map(([title, make]) => {
        /** @type {Content[] | null} */
        let content = null;
        const tab = button('plain', () => {
            content = content || make();
            tabs.forEach((other) => other.setAttribute('aria-selected', String(other === tab)));
            fill(byId('section'), ...content);
            byId('section').scrollTo(0, 0);
        }, title);

        tab.setAttribute('role', 'tab');
        return tab;
    });

    fill(byId('tabs'), ...tabs);
    if (tabs.length) {
        tabs[0].click();
    } else {
        fill(byId('section'), element('p', 'muted', 'There are no events to show.'));
    }
}
