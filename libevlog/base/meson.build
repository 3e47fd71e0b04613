base_sources = files(
  'bell.c',
  'buffer.c',
  'checksum.c',
  'digits.c',
  'failure.c',
  'lock.c',
  'map.c',
  'page_array.c',
  'pages.c',
  'quantity.c',
  'slab.c',
  'system.c',
)
