writer_sources = files()
