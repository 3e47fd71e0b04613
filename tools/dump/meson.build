dump_sources = files('clock.c', 'csv.c', 'dump.c', 'jsonl.c', 'main.c', 'text.c')
