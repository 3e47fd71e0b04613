subdir('support')
subdir('format')
subdir('analysis')
subdir('record')
