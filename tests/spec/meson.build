foreach name : ['agreement', 'columns', 'rules', 'samples']
  test('spec-' + name, python, args: files('test_' + name + '.py'), env: tool_test_env,
    depends: tool_test_depends, timeout: 300)
endforeach
