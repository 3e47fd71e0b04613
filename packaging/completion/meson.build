# The words that an option takes, by the name that --help gives its argument.
values = {
  'LEVEL': 'debug info warn error',
  'KIND': ' '.join([
    'message phase begin end counter text task task-begin task-step task-end',
    'lock lock-wait lock-acquired lock-failed lock-released alloc free memory',
    'call call-begin call-end lost',
  ]),
  'KEY': 'cpu elapsed count max alloc name',
  'KEYS': 'thread tid pid name phase',
  'FIELD': 'duration value size',
  'WHEN': 'auto always never',
  'WHAT': 'cpu elapsed bytes wait peak leaked',
  'COMMAND': 'status list enable disable log-level pause resume snapshot',
  'GROUPS': 'locks memory files sockets poll sleep wait calls',
}

# Bash and fish load the file that has the command's name.
scripts = [['evlog.zsh', '_evlog', 'zsh/site-functions']]
foreach tool : ['dump', 'summary', 'convert', 'ctl'] + (has_record ? ['record'] : []) + (
  has_view ? ['view'] : [])
  scripts += [
    ['evlog.bash', f'evlog-@tool@', 'bash-completion/completions'],
    ['evlog.fish', f'evlog-@tool@.fish', 'fish/vendor_completions.d'],
  ]
endforeach
foreach file : scripts
  configure_file(input: file[0], output: file[1], configuration: values,
    install_dir: get_option('datadir') / file[2])
endforeach
