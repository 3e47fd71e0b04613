zoom_sources = files(
  'band.c',
  'items.c',
  'open.c',
  'series.c',
  'slowest.c',
  'spans.c',
  'walk.c',
  'zoom.c',
)
