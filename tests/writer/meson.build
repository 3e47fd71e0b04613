test('writer',
  executable('writer-test',
    'call_test.c',
    'jump_test.c',
    'main.c',
    'name_test.c',
    'option_test.c',
    'phase_test.c',
    'scope_test.c',
    'text_test.c',
    'thread_test.c',
    dependencies: [check, reading_dep, writing_dep],
  ),
  timeout: 300,
)

test('writer-programs', python, args: files('test_programs.py'), env: tool_test_env, timeout: 300)
