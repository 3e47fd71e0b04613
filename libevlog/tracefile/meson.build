tracefile_sources = files(
  'claim.c',
  'options.c',
  'output.c',
  'output_write.c',
)
