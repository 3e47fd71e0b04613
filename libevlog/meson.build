public_include = include_directories('include')
private_include = include_directories('.', 'include')

subdir('base')
subdir('format')
subdir('tracefile')
subdir('collector')
subdir('unwind')
subdir('writer')
subdir('reader')
subdir('analysis')
subdir('zoom')

custom_target('layers',
  command: [find_program('check_layers.py'), meson.project_source_root(), '@OUTPUT@', '@DEPFILE@'],
  output: 'layers.checked',
  depfile: 'layers.d',
  build_by_default: true,
)

# Each folder is compiled once. The tools and the tests link the parts, and so reach what the
# installed libraries hide.
parts = {}
foreach name, sources : {
  'base': base_sources,
  'format': format_sources,
  'tracefile': tracefile_sources,
  'collector': collector_sources,
  'unwind': unwind_sources,
  'writer': writer_sources,
  'reader': reader_sources,
  'analysis': analysis_sources,
  'zoom': zoom_sources,
}
  parts += {name: static_library(name, sources,
    include_directories: private_include,
    dependencies: [zstd, threads],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )}
endforeach

# The fast path of the compilers' hooks must leave the vector registers alone, and call nothing.
function_hooks = static_library('function-hooks', 'writer/functions/hooks.c',
  include_directories: private_include,
  c_args: ['-fno-sanitize=all', '-fno-stack-protector', '-fno-lto',
    host_machine.cpu_family() == 'x86_64' ? ['-mno-sse', '-mno-mmx'] : []],
  override_options: ['optimization=2'],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# What the writer, the reader and the tools all stand on.
shared_parts = [parts['tracefile'], parts['format'], parts['base']]

symbol_versions = files('symbols.map')
versioned = '-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map'
# Unloading would pull the code from under the writer's threads.
never_unload = '-Wl,-z,nodelete'
# Every recorded process loads the library, and pays for each mapping.
few_mappings = cc.get_supported_link_arguments('-Wl,-z,noseparate-code')

libevlog = shared_library('evlog',
  link_whole: [parts['writer'], function_hooks],
  link_with: [parts['unwind'], parts['collector'], shared_parts],
  dependencies: [zstd, threads],
  link_args: [versioned, never_unload, '-Wl,-z,now', few_mappings],
  link_depends: symbol_versions,
  version: meson.project_version(),
  install: true,
)

libevlog_static = static_library('evlog',
  link_whole: [parts['writer'], function_hooks, parts['unwind'], parts['collector'], shared_parts],
  dependencies: [zstd, threads],
  install: true,
)

libevlog_reader = shared_library('evlog-reader',
  link_whole: [parts['analysis'], parts['reader']],
  link_with: shared_parts,
  dependencies: [zstd, threads, libm],
  link_args: versioned,
  link_depends: symbol_versions,
  version: meson.project_version(),
  install: true,
)

libevlog_reader_static = static_library('evlog-reader',
  link_whole: [parts['analysis'], parts['reader'], shared_parts],
  dependencies: [zstd, threads, libm],
  install: true,
)

install_subdir('include', strip_directory: true, install_dir: get_option('includedir'))

# The two public libraries, as a user's program sees them.
evlog_dep = declare_dependency(link_with: libevlog, include_directories: public_include,
  dependencies: threads)
evlog_reader_dep = declare_dependency(link_with: libevlog_reader,
  include_directories: public_include)

# The reading side: the reader and the analyses.
reading_dep = declare_dependency(
  link_with: [parts['zoom'], parts['analysis'], parts['reader'], shared_parts],
  include_directories: private_include,
  dependencies: [zstd, threads, libm],
)

writing_dep = declare_dependency(
  link_with: [parts['writer'], parts['unwind'], parts['collector'], shared_parts],
  include_directories: private_include,
  dependencies: [zstd, threads],
)

# What evlog-record shares with the writer.
collecting_dep = declare_dependency(
  link_with: [parts['collector'], shared_parts],
  include_directories: private_include,
  dependencies: [zstd, threads],
)
