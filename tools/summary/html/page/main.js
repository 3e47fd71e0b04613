// Starts the page. The scripts before this one share its scope.
'use strict';

let isStarted = false;
let knownLanes = 0;

/** Brings all that depends on the whole trace up to date. */
function showTrace() {
    // Lanes start folded once there are many.
    if (trace.lanes.length > MOST_UNFOLDED) {
        trace.lanes.slice(knownLanes > MOST_UNFOLDED ? knownLanes : 0)
            .forEach((lane) => Object.assign(lane, { folded: true }));
    }
    knownLanes = trace.lanes.length;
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

    // A search may have been quicker than the index, and found matches that had no lane yet.
    if (page.is_served && trace.isDone && search.matches &&
        search.matches.items.length < Math.min(search.matches.count, LISTED_MATCHES)) {
        findMatches();
    }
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
