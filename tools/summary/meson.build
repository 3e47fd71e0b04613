# Each is a file in sections/, in the order of the output.
sections = [
  'run',
  'baseline',
  'endings',
  'losses',
  'switched_off',
  'groups',
  'timeline',
  'phases',
  'slowest_phases',
  'outliers',
  'overhead',
  'functions',
  'flames',
  'stalls',
  'gc',
  'heap_profile',
  'cost_centres',
  'tasks',
  'locks',
  'lock_sites',
  'calls',
  'call_sites',
  'threads',
  'memory',
  'messages',
  'counters',
  'processes',
]

summary_sources = files(
  'code.c',
  'code_findings.c',
  'findings.c',
  'hook_findings.c',
  'ghc_findings.c',
  'memory_sites.c',
  'in_shares.c',
  'sections.c',
  'settings.c',
  'shown_threads.c',
  'words.c',
)
foreach section : sections
  summary_sources += files('sections' / section + '.c')
endforeach
configure_file(output: 'section_list.h',
  configuration: {'EACH_SECTION(X)': 'X(' + ') X('.join(sections) + ')'})

subdir('html')
summary_sources += html_sources
