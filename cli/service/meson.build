cli_sources += files('arguments.c', 'snapshot.c', 'ticker.c')
