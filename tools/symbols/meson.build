elfutils = [
  dependency('libdw', required: get_option('record')),
  dependency('libelf', required: get_option('record')),
]
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h', static: true,
  required: get_option('record'))
has_namer = elfutils[0].found() and elfutils[1].found() and libiberty.found()
symbols_sources = has_namer ? files(
  'demangle.c',
  'elf_files.c',
  'namer.c',
  'source_lines.c',
  'symbol_table.c',
) : files('no_namer.c')
