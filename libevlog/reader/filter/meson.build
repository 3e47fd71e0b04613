reader_sources += files(
  'condition.c',
  'condition_parse.c',
  'dates.c',
  'filter.c',
  'held.c',
  'patterns.c',
  'selection.c',
  'text_search.c',
)
