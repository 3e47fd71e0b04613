lay_out = executable('lay-out', 'lay_out.c', dependencies: writing_dep, build_by_default: false)

foreach name : ['calls', 'layouts', 'questions']
  test('fields-' + name, python, args: files('test_' + name + '.py'), env: tool_test_env,
    depends: [tool_test_depends, lay_out, libevlog], timeout: 300)
endforeach
