cli_sources += files('devices.c', 'helper.c', 'lessons.c', 'offers.c', 'train.c', 'tree.c')
