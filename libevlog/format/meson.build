format_sources = files()
