# The preload library asks the loader about addresses without a lock, which takes glibc 2.35.
record_option = get_option('record').require(
  cc.has_function('_dl_find_object', prefix: '#define _GNU_SOURCE\n#include <dlfcn.h>'),
  error_message: 'evlog-record needs glibc 2.35 or later',
)
has_record = has_namer and has_functions and record_option.allowed()
if not has_record
  subdir_done()
endif

preload_dir = get_option('libdir') / 'evlog'
subdir('preload')

# The way from the installed tool to the installed library: up to the folder they share, then down.
bin_parts = (get_option('prefix') / get_option('bindir')).split('/')
up = []
down = []
common_folders = 0
foreach part : (get_option('prefix') / preload_dir).split('/')
  if down == [] and part == bin_parts.get(common_folders, '/')
    common_folders += 1
  else
    down += part
  endif
endforeach
foreach i : range(common_folders, bin_parts.length())
  up += '..'
endforeach

record_args = [
  '-DINSTALLED_PRELOAD_FOLDER="@0@"'.format('/'.join(up + down)),
  '-DLIBEVLOG_SONAME="libevlog.so.@0@"'.format(meson.project_version().split('.')[0]),
]
record_sources = files(
  'groups.c',
  'library.c',
  'main.c',
  'program.c',
  'recorder/aliases.c',
  'recorder/code_names.c',
  'recorder/control.c',
  'recorder/memory.c',
  'recorder/names.c',
  'recorder/processes.c',
  'recorder/recorder.c',
  'recorder/requests.c',
  'symbols.c',
  'tree.c',
)
