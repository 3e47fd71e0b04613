report_sources = files(
  'document.c',
  'grid.c',
  'human.c',
  'json.c',
  'page.c',
  'terminal.c',
  'text.c',
)
