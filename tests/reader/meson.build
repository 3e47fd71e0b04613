promises_source = files('promises.c')

test('reader',
  executable('test-reader',
    promises_source,
    'craft.c',
    'main.c',
    'test_damage.c',
    'test_filters.c',
    'test_inputs.c',
    'test_limits.c',
    'test_pairing.c',
    'test_text.c',
    'test_writer.c',
    'workload.c',
    dependencies: [check, reading_dep, writing_dep],
  ),
  timeout: 600,
)
