// Starts the page. The scripts before this one share its scope.
'use strict';

let isStarted = false;

/** Brings all that depends on the whole trace up to date. */
function showTrace() {
    if (!isStarted) {
        trace.lanes.forEach((lane) => {
            lane.folded = trace.lanes.length > MOST_UNFOLDED;
        });
    }
    findStalls();
    showHeader();
    trimLegend();
    markDetailMatches();
    restoreArrangement();
    layOut();
    refreshReport();
    if (!isStarted) {
        isStarted = true;
        startAddress();
    }
    restoreSelection();
}

startTheme(redraw);
startLayout();
startTimeline();
startNotice();
startSearch();
startControls();
if (page.is_served) {
    view.painters.push(wantDetail);
    followIndex(showTrace).catch(showProblem);
} else {
    takeOverview(/** @type {Overview} */ (page));
    showRange(trace.from, trace.to);
    showTrace();
}
