zoom_sources = files(
  'band.c',
  'series.c',
  'slowest.c',
  'walk.c',
  'zoom.c',
)
