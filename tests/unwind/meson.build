test('unwinder', python,
  args: files('test_unwinder.py'),
  env: tool_test_env,
  timeout: 180,
)
