dump_sources = files('clock.c', 'columns.c', 'csv.c', 'jsonl.c', 'labels.c', 'main.c', 'text.c')
