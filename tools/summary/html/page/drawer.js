// The tabs under the timeline. A section is made when it is first chosen, and keeps its state.
'use strict';

function startDrawer() {
    const tabs = allSections().filter(([, applies]) => applies).map(([title, , make]) => {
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
