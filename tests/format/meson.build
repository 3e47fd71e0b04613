test('format', executable('format-test', 'main.c', 'rows.c', 'block_test.c', 'column_test.c',
  'guest_test.c', 'shared_test.c', 'text_test.c', 'vector_test.c',
  dependencies: [writing_dep, check],
), timeout: 300)
