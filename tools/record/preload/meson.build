preload = shared_library('evlog-record',
  'calls.c',
  'lock_names.c',
  'locks.c',
  'memory.c',
  'preload.c',
  'programs.c',
  'text.c',
  include_directories: [tools_include, private_include],
  dependencies: evlog_dep,
  gnu_symbol_visibility: 'hidden',
  # Exceptions let a cancelled thread end its call. A wrapper must pass on a NULL that libc's
  # headers rule out, and must not be turned into a call of itself.
  c_args: ['-fexceptions', '-fno-delete-null-pointer-checks', '-fno-builtin-malloc', '-fno-plt'],
  link_args: ['-Wl,-z,now'],
  install: true,
  install_dir: preload_dir,
  install_rpath: '$ORIGIN/..',
)
