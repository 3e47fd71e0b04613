subdir('support')
subdir('format')
subdir('analysis')
