sources = files('folder.c', 'group.c', 'reader.c', 'thinner.c', 'writer.c')
uses = ['event', 'stats']
needs = [dependency('libarchive'), dependency('libzstd')]
