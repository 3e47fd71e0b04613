examples = []
foreach name, dependencies : {
  'cache': evlog_dep,
  'compress': [evlog_dep, zstd],
  'hello': evlog_dep,
  'percentiles': evlog_reader_dep,
  'shop': evlog_dep,
  'slowest': evlog_reader_dep,
  'stall': evlog_dep,
}
  examples += executable(name, name + '.c', dependencies: dependencies,
    build_by_default: not meson.is_subproject())
endforeach
