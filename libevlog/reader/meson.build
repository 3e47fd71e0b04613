reader_sources = files()
