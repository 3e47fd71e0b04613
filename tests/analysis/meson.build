test('analysis', executable('analysis',
  files('code.c', 'cpu.c', 'histogram.c', 'phases.c', 'plant.c', 'resources.c'),
  dependencies: [reading_dep, check],
), timeout: 300)

in_parts = executable('in_parts', 'in_parts.c', dependencies: evlog_reader_dep)

foreach name : ['figures', 'groups', 'outliers', 'summary', 'summary_text']
  test(name, python, args: files('test_@0@.py'.format(name)), env: tool_test_env,
    depends: [tool_test_depends, examples, in_parts], timeout: 300)
endforeach
