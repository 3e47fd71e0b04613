executable('calls-c', 'calls.c', dependencies: evlog_dep)
executable('calls-functions', 'calls.c', c_args: '-DBY_FUNCTIONS', dependencies: evlog_dep)
executable('library', 'library.c', dependencies: evlog_reader_dep)
