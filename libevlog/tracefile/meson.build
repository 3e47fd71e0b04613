tracefile_sources = files(
  'claim.c',
  'live_file.c',
  'options.c',
  'output.c',
  'output_write.c',
)
