subdir('support')
subdir('format')
