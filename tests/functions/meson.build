if has_functions
  test('functions', python,
    args: files('test_functions.py'),
    env: tool_test_env,
    depends: [tool_test_depends, libevlog_functions],
    timeout: 180,
  )
endif
