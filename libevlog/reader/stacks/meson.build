reader_sources += files(
  'code.c',
  'frames.c',
  'own_code.c',
)
