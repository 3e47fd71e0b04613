project('user', 'c')

executable('traced', 'traced.c', dependencies: dependency('evlog'))
executable('traced-static', 'traced.c', dependencies: dependency('evlog', static: true))
executable('slowest', 'slowest.c', dependencies: dependency('evlog-reader'))
