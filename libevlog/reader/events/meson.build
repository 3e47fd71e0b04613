reader_sources += files(
  'fast_path.c',
  'merge.c',
  'openers.c',
  'pairing.c',
  'stream_reader.c',
  'traced_thread.c',
)
