foreach name : ['events', 'faults', 'summary', 'heap', 'spans', 'references']
  test('ghc-' + name, python, args: [files('test_' + name + '.py'), '-v'], env: tool_test_env,
    depends: tool_test_depends, timeout: 120)
endforeach
