reader_sources += files(
  'eventlog.c',
  'log.c',
  'profile.c',
  'scheduler.c',
  'spans.c',
  'stream.c',
  'timeline.c',
  'types.c',
)
