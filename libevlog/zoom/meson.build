zoom_sources = files(
  'budget.c',
  'lane.c',
  'series.c',
  'slowest.c',
  'track.c',
  'zoom.c',
)
