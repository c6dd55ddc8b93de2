cli_sources += files('drift.c', 'keeper.c', 'like.c', 'scaling.c', 'space.c')
cli_sources += files('notation.c', 'pricing.c')
