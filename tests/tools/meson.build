foreach name : [
  'bad_input',
  'command',
  'convert_evl',
  'convert_folded',
  'convert_otlp',
  'convert_viewers',
  'dump',
  'one_answer',
  'reading',
]
  test(name.replace('_', '-'), python, args: files('test_' + name + '.py'), env: tool_test_env,
    depends: tool_test_depends, timeout: 300)
endforeach
