common_sources = files(
  'command.c',
  'escape.c',
  'input.c',
  'json.c',
  'number.c',
  'output.c',
  'overwrite.c',
  'report.c',
)
