writer_sources += files(
  'attributes.c',
  'compile.c',
  'declarations.c',
  'enums.c',
  'expressions.c',
  'flatten.c',
  'specifiers.c',
  'symbols.c',
  'tokens.c',
  'types.c',
)
