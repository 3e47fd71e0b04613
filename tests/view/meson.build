foreach name : ['server', 'viewer', 'firefox']
  test('view_' + name, python, args: files('test_@0@.py'.format(name)),
    env: tool_test_env + {
      'PYTHONPATH': tool_test_env['PYTHONPATH'] + ':' + meson.project_source_root() / 'tests/html',
    },
    depends: tool_test_depends, timeout: 600)
endforeach
