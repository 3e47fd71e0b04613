play = executable('play', 'play.c', 'script.c', dependencies: evlog_dep,
  build_by_default: false)
exact = executable('exact', 'exact.c', 'script.c', builder_sources, dependencies: tool_dep,
  build_by_default: false)

# test('NAME', python, args: files('test_NAME.py'), env: tool_test_env, depends: tool_test_depends)
python = import('python').find_installation()
tool_test_depends = [play, exact, tools]
tool_test_env = {
  'EVLOG_BUILD': meson.project_build_root(),
  'EVLOG_SANITIZE': get_option('b_sanitize'),
  'PYTHONPATH': meson.current_source_dir(),
  'PYTHONDONTWRITEBYTECODE': '1',
}
