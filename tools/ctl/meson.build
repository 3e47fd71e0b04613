ctl_sources = files('main.c', 'show.c', 'snapshot.c', 'target.c')
