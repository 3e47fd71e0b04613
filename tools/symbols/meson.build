elfutils = [
  dependency('libdw', required: get_option('record')),
  dependency('libelf', required: get_option('record')),
]
has_elfutils = elfutils[0].found() and elfutils[1].found()
symbols_sources = has_elfutils ? files(
  'demangle.c',
  'elf_files.c',
  'namer.c',
  'source_lines.c',
  'symbol_table.c',
) : files('no_namer.c')
