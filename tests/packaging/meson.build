# These build and link as a user would, so a sanitized build has nothing to add to them.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

foreach name : ['header', 'installed', 'completion', 'source', 'arm64']
  test(name, python, args: files('test_@0@.py'.format(name)), env: tool_test_env,
    suite: name in ['source', 'arm64'] ? 'wide' : 'packaging', timeout: 1800)
endforeach
