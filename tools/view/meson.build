microhttpd = dependency('libmicrohttpd', version: '>=0.9.71', required: get_option('view'))
has_view = microhttpd.found()

view_sources = files(
  'builder.c',
  'index.c',
  'main.c',
  'matches.c',
  'overview.c',
  'reading.c',
  'scan.c',
  'server.c',
  'tables.c',
  'tiles.c',
  'window.c',
)
