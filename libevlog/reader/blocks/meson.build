reader_sources += files(
  'decoded_block.c',
  'decoders.c',
  'heap.c',
  'schedule.c',
)
