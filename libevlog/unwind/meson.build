unwind_sources = files(
  'cache.c',
  'expression.c',
  'module.c',
  'stack.c',
  'step.c',
  'stubs.c',
  'tables.c',
  'unwind.c',
)
