cli_sources += files('arguments.c', 'hang.c', 'snapshot.c', 'ticker.c', 'vitals.c')
