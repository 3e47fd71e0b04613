reader_sources = files('source_types.c')
subdir('ghc')
