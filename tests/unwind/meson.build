test('unwinder', python,
  args: files('test_unwinder.py'),
  env: tool_test_env,
  timeout: 180,
)

test('sampler', python,
  args: files('test_sampler.py'),
  env: tool_test_env,
  depends: tool_test_depends,
  timeout: 180,
)
