project('evlog', 'c',
  version: '2.0.0',
  meson_version: '>=1.0.0',
  # Without dpkg-dev, meson would choose lib64 on Debian, where nothing looks for libraries.
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wvla', language: 'c')

zstd = dependency('libzstd', version: '>=1.4.0', required: false)
if not zstd.found() # perhaps only pkg-config is missing
  zstd = cc.find_library('zstd', has_headers: 'zstd.h')
endif
# Before glibc 2.34, these two are libraries of their own.
threads = [dependency('threads'), dependency('dl')]
libm = cc.find_library('m')

subdir('libevlog')
subdir('tools')
subdir('examples')
subdir('docs/man')
subdir('packaging')

check = dependency('check', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if check.found()
  subdir('tests')
endif
