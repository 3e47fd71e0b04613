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

libevlog = shared_library('evlog',
  link_whole: parts['writer'],
  link_with: parts['format'],
  dependencies: [zstd, threads],
  # Unloading would pull the code from under the library's threads.
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
  version: meson.project_version(),
  install: true,
)

evlog_dep = declare_dependency(link_with: libevlog, include_directories: public_include,
  dependencies: threads)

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
