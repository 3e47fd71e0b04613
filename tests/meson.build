subdir('support')
