test('zoom', executable('test_zoom', 'test_zoom.c', dependencies: [reading_dep, check]))
