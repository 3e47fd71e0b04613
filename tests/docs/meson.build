# The examples are built as a user would build them, and so can't link a sanitized library.
foreach name : get_option('b_sanitize') == 'none' ? ['examples', 'reference'] : ['reference']
  test(name, python, args: files('test_@0@.py'.format(name)), env: tool_test_env,
    depends: [tool_test_depends, examples, man_pages, libevlog_reader], suite: 'docs', timeout: 120)
endforeach
