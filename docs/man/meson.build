# Each man page: its source, its summary, and the headers whose calls lead to it.
pages = {
  'evlog.3': ['docs/api.md', 'trace events from a program', ['evlog.h', 'evlog/mutex.h']],
  'evlog-fields.3': ['docs/fields.md', 'give events named values',
    ['evlog/fields.h', 'evlog/types.h']],
  'evlog-reader.3': ['docs/reader.md', 'read traces from a program', ['evlog/reader.h']],
  'evlog-figures.3': ['docs/figures.md', 'sum up traces from a program', ['evlog/summary.h']],
  'evlog-dump.1': ['docs/dump.md', 'print the events of a trace'],
  'evlog-summary.1': ['docs/summary.md', 'show where the time and the memory went'],
  'evlog-view.1': ['docs/view.md', 'explore a trace of any size in a browser'],
  'evlog-convert.1': ['docs/convert.md', 'cut, merge, seal and export traces'],
  'evlog-ctl.1': ['docs/ctl.md', 'switch the events of a running program, and take snapshots'],
  'evlog-record.1': ['docs/record.md', 'trace the locks, memory and I/O of any program'],
  'evlog-format.5': ['spec/format.md', 'the format of a trace and of its live file'],
  'evlog-options.7': ['docs/options.md', 'the options of the trace writer'],
  'evlog-files.7': ['docs/files.md', 'the files that a traced program makes'],
  'evlog-guarantees.7': ['docs/guarantees.md', 'what a trace keeps when things go wrong'],
  'evlog-filters.7': ['docs/filters.md', 'choose the events that a tool reads'],
  'evlog-code.7': ['docs/code.md', 'find the functions that use the time and the memory'],
  'evlog-functions.7': ['docs/functions.md', 'trace every function as a phase'],
  'evlog-sampling.7': ['docs/sampling.md', 'sample the call stacks of running threads'],
  'evlog-stacks.7': ['docs/stacks.md', 'which events have a call stack, and how it is named'],
  'evlog-html.7': ['docs/html.md', 'the interactive timeline'],
  'evlog-ghc.7': ['docs/ghc.md', 'read the eventlogs of Haskell programs'],
  'evlog-recipes.7': ['docs/recipes.md', 'answer common questions with a trace'],
}

to_roff = find_program('to_roff.py')
root = meson.project_source_root()

page_of_source = []
foreach page, about : pages
  page_of_source += '@0@=@1@'.format(about[0].split('/')[-1], page)
endforeach

man_pages = []
foreach page, about : pages
  folder = get_option('mandir') / 'man' + page.split('.')[1]
  headers = []
  foreach header : about.get(2, [])
    headers += files(root / 'libevlog/include' / header)
  endforeach
  man_pages += custom_target(page,
    input: root / about[0],
    output: page,
    command: [to_roff, 'page', '@INPUT@', '@OUTPUT@', '--version', meson.project_version(),
      '--summary', about[1], '--pages', page_of_source, '--headers', headers],
    install: true,
    install_dir: folder,
  )
  if headers.length() > 0
    foreach call : run_command(to_roff, 'calls', headers, check: true).stdout().split()
      install_symlink(call + '.3', pointing_to: page, install_dir: folder)
    endforeach
  endif
endforeach
