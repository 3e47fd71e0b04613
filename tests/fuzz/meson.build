fuzz_targets = [
  'block',
  'filter',
  'format',
  'ghc',
  'layout',
  'live',
  'options',
  'trace',
]

fuzz_dependencies = [reading_dep, writing_dep]
fuzz_support = static_library('fuzz-support', 'plain.c', 'target.c', promises_source,
  dependencies: fuzz_dependencies, build_by_default: false)
fuzz_replay = static_library('fuzz-replay', 'replay.c',
  dependencies: fuzz_dependencies, build_by_default: false)

foreach name : fuzz_targets
  target = static_library('target-' + name, name + '.c',
    dependencies: fuzz_dependencies, build_by_default: false)
  test('fuzz-' + name,
    executable('replay-' + name, link_whole: [target, fuzz_replay], link_with: fuzz_support,
      dependencies: fuzz_dependencies),
    suite: 'fuzz',
    timeout: 300,
  )
  # Only `run` builds these, with Clang.
  executable('fuzz-' + name, link_whole: target, link_with: fuzz_support,
    dependencies: fuzz_dependencies, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
