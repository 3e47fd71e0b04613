test('format', executable('format-test', 'main.c', 'block_test.c', 'text_test.c',
  dependencies: [writing_dep, check],
), timeout: 300)
