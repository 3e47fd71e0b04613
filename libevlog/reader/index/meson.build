reader_sources += files(
  'catalog.c',
  'file.c',
  'input.c',
  'live_file.c',
  'recognise.c',
  'scan.c',
  'seal.c',
  'shares.c',
  'switches.c',
)
