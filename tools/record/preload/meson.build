preload = shared_library('evlog-record',
  'calls.c',
  'identity.c',
  'libraries.c',
  'lock_names.c',
  'locks.c',
  'memory.c',
  'modules.c',
  'preload.c',
  'programs.c',
  'system_calls.c',
  'text.c',
  'threads.c',
  'unwinding.c',
  include_directories: [tools_include, private_include],
  dependencies: evlog_dep,
  gnu_symbol_visibility: 'hidden',
  # Exceptions let a cancelled thread end its call. A wrapper must pass on a NULL that libc's
  # headers rule out, and must not be turned into a call of itself.
  c_args: ['-fexceptions', '-fno-delete-null-pointer-checks', '-fno-builtin-malloc', '-fno-plt'],
  # See unwinding.c.
  link_args: ['-Wl,-z,now', '-static-libgcc',
    '-Wl,--wrap=__gcc_personality_v0,--wrap=_Unwind_Resume'],
  # Some wrappers must end in a jump to the real function, which only the optimizer makes.
  override_options: ['optimization=2'],
  install: true,
  install_dir: preload_dir,
  install_rpath: '$ORIGIN/..',
)
