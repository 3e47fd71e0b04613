summary_sources = files(
  'findings.c',
  'json_ghc.c',
  'json_report.c',
  'json_resources.c',
  'main.c',
  'settings.c',
  'text/crowd.c',
  'text/events.c',
  'text/ghc.c',
  'text/page.c',
  'text/phases.c',
  'text/resources.c',
  'text/table.c',
  'text/text.c',
  'text/threads.c',
  'text/timeline.c',
  'words.c',
)

subdir('html')
summary_sources += html_sources
