cli_sources += files('drift.c', 'keeper.c', 'like.c', 'scaling.c', 'space.c')
