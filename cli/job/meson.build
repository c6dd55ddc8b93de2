cli_sources += files('child.c', 'follower.c', 'log.c', 'options.c', 'relay.c')
