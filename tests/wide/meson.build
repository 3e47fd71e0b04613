# Checks against programs that Debian lacks. `./dev wide` installs those and runs this suite.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

foreach name : ['duckdb', 'opentelemetry', 'toolchains']
  test(name, python, args: [files('test_' + name + '.py'), '-v'], env: tool_test_env,
    depends: [tool_test_depends, libevlog], suite: 'wide', timeout: 3600)
endforeach
