# These build and link as a user would, with no sanitizer.
foreach name : ['header', 'installed', 'completion', 'source', 'arm64']
  if get_option('b_sanitize') == 'none'
    arguments = files('test_@0@.py'.format(name))
  else
    arguments = ['-c', 'raise SystemExit(77)']
  endif
  test(name, python, args: arguments, env: tool_test_env, suite: 'packaging', timeout: 600)
endforeach
