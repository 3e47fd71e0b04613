test('zoom', executable('test_zoom', 'test_zoom.c', dependencies: [reading_dep, check]),
  timeout: 300)

foreach name : ['timeline', 'tables', 'limits', 'exploring', 'code']
  test('html_' + name, python, args: files('test_@0@.py'.format(name)), env: tool_test_env,
    depends: [tool_test_depends, recorded], timeout: 300)
endforeach
