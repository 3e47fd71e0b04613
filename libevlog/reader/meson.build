reader_sources = files(
  'context.c',
  'event.c',
  'fields.c',
  'name_fields.c',
  'names.c',
  'reader.c',
  'source_types.c',
  'text.c',
)
subdir('index')
subdir('blocks')
subdir('stacks')
subdir('events')
subdir('filter')
subdir('ghc')
