print_stacks = executable('print_stacks', 'print_stacks.c',
  dependencies: evlog_reader_dep,
  build_by_default: false,
)

foreach name : ['linked', 'recorded']
  test('stacks-' + name, python,
    args: files('test_' + name + '.py'),
    env: tool_test_env + {'EVLOG_CC': ' '.join(cc.cmd_array())},
    depends: [tool_test_depends, print_stacks],
    timeout: 180,
  )
endforeach
