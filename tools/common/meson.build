common_sources = files(
  'background_writer.c',
  'command.c',
  'details.c',
  'escape.c',
  'input.c',
  'json.c',
  'kinds.c',
  'number.c',
  'output.c',
  'overwrite.c',
  'per_thread.c',
  'report.c',
)
