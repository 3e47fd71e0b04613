# libevlog-functions gives a program the compilers' hooks, and evlog-record preloads the same ones.
has_functions = (libiberty.found()
  and cc.has_function('_dl_find_object', prefix: '#define _GNU_SOURCE\n#include <dlfcn.h>'))
if not has_functions
  subdir_done()
endif

hooks_dep = declare_dependency(
  link_whole: static_library('hooks', 'demangle.c', 'hooks.c',
    dependencies: [evlog_dep, libiberty],
    gnu_symbol_visibility: 'hidden',
    pic: true,
    # A hook must be nothing but a jump.
    c_args: ['-fno-plt', '-fno-sanitize=all', '-fno-stack-protector', '-fno-lto'],
    override_options: ['optimization=2'],
  ),
  dependencies: [evlog_dep, libiberty],
  link_args: ['-Wl,-z,now', '-Wl,--exclude-libs=libiberty.a'],
)

libevlog_functions = shared_library('evlog-functions', 'unloading.c',
  dependencies: hooks_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: never_unload,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN',
)
