public_include = include_directories('include')
private_include = include_directories('.', 'include')

subdir('format')
subdir('support')
subdir('writer')
subdir('reader')
subdir('analysis')

# Each folder is compiled once. The tools and the tests link the parts, and so reach what the
# installed libraries hide.
parts = {}
foreach name, sources : {
  'format': format_sources,
  'support': support_sources,
  'writer': writer_sources,
  'reader': reader_sources,
  'analysis': analysis_sources,
}
  parts += {name: static_library(name, sources,
    include_directories: private_include,
    dependencies: [zstd, threads],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )}
endforeach

symbol_versions = files('symbols.map')
versioned = '-Wl,--version-script=' + meson.current_source_dir() / 'symbols.map'
# Unloading would pull the code from under the writer's threads.
never_unload = '-Wl,-z,nodelete'

libevlog = shared_library('evlog',
  link_whole: parts['writer'],
  link_with: parts['format'],
  dependencies: [zstd, threads],
  link_args: [versioned, never_unload, '-Wl,-z,now'],
  link_depends: symbol_versions,
  version: meson.project_version(),
  install: true,
)

libevlog_static = static_library('evlog',
  link_whole: [parts['writer'], parts['format']],
  dependencies: [zstd, threads],
  install: true,
)

libevlog_reader = shared_library('evlog-reader',
  link_whole: parts['reader'],
  link_with: [parts['support'], parts['format']],
  dependencies: [zstd, threads, libm],
  link_args: versioned,
  link_depends: symbol_versions,
  version: meson.project_version(),
  install: true,
)

libevlog_reader_static = static_library('evlog-reader',
  link_whole: [parts['reader'], parts['support'], parts['format']],
  dependencies: [zstd, threads, libm],
  install: true,
)

install_subdir('include', strip_directory: true, install_dir: get_option('includedir'))

# The two public libraries, as a user's program sees them.
evlog_dep = declare_dependency(link_with: libevlog, include_directories: public_include,
  dependencies: threads)
evlog_reader_dep = declare_dependency(link_with: libevlog_reader,
  include_directories: public_include)

# The reading side: format, support, reader and analysis.
reading_dep = declare_dependency(
  link_with: [parts['analysis'], parts['reader'], parts['support'], parts['format']],
  include_directories: private_include,
  dependencies: [zstd, threads, libm],
)

writing_dep = declare_dependency(
  link_with: [parts['writer'], parts['format']],
  include_directories: private_include,
  dependencies: [zstd, threads],
)
