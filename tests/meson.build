subdir('unit')
subdir('corpus')
subdir('fuzz')
