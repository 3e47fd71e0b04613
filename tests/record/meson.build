# The programs that the tests record. None is optimized so far that it would lose a planted call.
recorded = []
foreach name, settings : {
  'unmodified': {},
  'processes': {},
  'launches': {},
  'straggler': {},
  'fields': {},
  'culprits': {'args': ['-O2']},
  'own_allocator': {'args': ['-fno-builtin']},
  'instrumented': {'deps': evlog_dep},
  'scribbler': {'deps': evlog_dep},
}
  recorded += executable(name, name + '.c',
    c_args: settings.get('args', []),
    dependencies: [threads, settings.get('deps', [])],
    build_by_default: false,
  )
endforeach

foreach name : ['first', 'second']
  recorded += shared_module(name, 'plug_in.c',
    c_args: '-DLOCK=' + name + '_lock',
    build_by_default: false,
  )
endforeach

foreach name : ['mutex', 'planted', 'reach', 'processes', 'usage', 'sandboxes', 'sanitizers',
  'debian', 'servers', 'distrust', 'fields', 'code', 'redis']
  test('record-' + name, python,
    args: files('test_' + name + '.py'),
    env: tool_test_env + {'EVLOG_CC': ' '.join(cc.cmd_array())},
    depends: [tool_test_depends, recorded, libevlog_static],
    timeout: 120,
  )
endforeach
