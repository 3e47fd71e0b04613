// Starts the page. The scripts before this one share its scope.
'use strict';

startTheme(redraw);
showHeader();
startLayout();
startTimeline();
startNotice();
startSearch();
startControls();
startDrawer();
