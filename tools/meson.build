# Each folder lists its sources. The executables are made here, so that they land in BUILD/tools/.
tools_include = include_directories('.')

subdir('common')
subdir('report')
subdir('symbols')
tool_dep = declare_dependency(
  link_with: static_library('common', common_sources, report_sources, symbols_sources,
    include_directories: tools_include,
    dependencies: [reading_dep, elfutils, libiberty],
  ),
  include_directories: tools_include,
  dependencies: reading_dep,
)

# Every tool, for the tests to depend on.
tools = []

subdir('dump')
tools += executable('evlog-dump', dump_sources, dependencies: tool_dep, install: true)

subdir('convert')
tools += executable('evlog-convert', convert_sources, dependencies: tool_dep, install: true)

subdir('ctl')
tools += executable('evlog-ctl', ctl_sources, dependencies: tool_dep, install: true)

subdir('summary')
# evlog-view serves the same report and the same page.
summary_dep = declare_dependency(
  link_with: static_library('summary', summary_sources, dependencies: tool_dep),
  dependencies: tool_dep,
)
tools += executable('evlog-summary', 'summary/main.c', dependencies: summary_dep, install: true)

subdir('view')
if has_view
  tools += executable('evlog-view', view_sources, dependencies: [summary_dep, microhttpd],
    install: true)
endif

subdir('functions')
subdir('record')
if has_record
  tools += executable('evlog-record', record_sources,
    c_args: record_args,
    dependencies: [tool_dep, collecting_dep, elfutils],
    install: true,
  )
  tools += preload
endif
