reader_sources += files(
  'eventlog.c',
  'log.c',
  'profile.c',
  'scheduler.c',
  'stream.c',
  'timeline.c',
  'types.c',
)
