steered = executable('steered', 'steered.c', dependencies: evlog_dep)

test('control-rules', executable('rules_test', 'rules_test.c', dependencies: [reading_dep, check]),
  suite: 'control')

foreach name : ['switches', 'tool', 'snapshots', 'recordings']
  test('control-' + name, python,
    args: files('test_@0@.py'.format(name)),
    env: tool_test_env,
    depends: [steered, examples, tool_test_depends],
    suite: 'control',
    timeout: 300,
  )
endforeach
