sources = files('linux.c')
uses = []
needs = []
