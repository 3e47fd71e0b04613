support_sources = files('buffer.c', 'map.c')
