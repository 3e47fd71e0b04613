format_sources = files(
  'anchor.c',
  'body.c',
  'columns.c',
  'conversion.c',
  'decode.c',
  'encode.c',
  'layout.c',
  'live.c',
  'plane.c',
  'record.c',
  'table.c',
  'times.c',
)
