reader_sources += files(
  'condition.c',
  'condition_parse.c',
  'filter.c',
  'selection.c',
)
