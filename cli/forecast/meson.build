cli_sources += files('keeper.c', 'like.c', 'scaling.c', 'space.c')
