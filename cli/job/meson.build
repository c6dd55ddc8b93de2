cli_sources += files('child.c', 'follower.c', 'log.c', 'nvml.c', 'options.c', 'relay.c')
