base_sources = files(
  'buffer.c',
  'checksum.c',
  'digits.c',
  'failure.c',
  'lock.c',
  'map.c',
  'page_array.c',
  'pages.c',
  'quantity.c',
  'system.c',
)
