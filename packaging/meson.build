# How other builds find evlog: as a meson subproject, with pkg-config and with CMake. And how shells
# complete its commands.

foreach name, flavours : {
  'evlog': [evlog_dep, libevlog_static, [never_unload]],
  'evlog-reader': [evlog_reader_dep, libevlog_reader_static, []],
}
  static_dep = declare_dependency(link_with: flavours[1], link_args: flavours[2],
    include_directories: public_include)
  # The first override also answers a dependency() that does not say which it wants.
  foreach static : get_option('default_library') == 'static' ? [true, false] : [false, true]
    meson.override_dependency(name, static ? static_dep : flavours[0], static: static)
  endforeach
endforeach

pkgconfig = import('pkgconfig')
pkgconfig.generate(libevlog,
  description: 'Per-thread event tracing into a zstd-compressed file',
  libraries_private: [zstd, threads, never_unload],
)
pkgconfig.generate(libevlog_reader,
  description: 'Reads evlog traces and GHC eventlogs',
  libraries_private: [zstd, threads, libm],
)
if has_functions
  pkgconfig.generate(libevlog_functions,
    description: 'Traces each function of a program that is built with -finstrument-functions',
    requires: libevlog,
  )
  meson.override_dependency('evlog-functions',
    declare_dependency(link_with: libevlog_functions, dependencies: evlog_dep))
endif

# From templates, since meson's cmake module would need CMake at build time.
foreach file : ['evlog-config.cmake', 'evlog-config-version.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    configuration: {
      'version': meson.project_version(),
      'major': meson.project_version().split('.')[0],
      'pointer_size': cc.sizeof('void *'),
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake' / 'evlog',
  )
endforeach

subdir('completion')
