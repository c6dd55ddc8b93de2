cli_sources += files('arguments.c', 'members.c', 'snapshot.c', 'ticker.c')
