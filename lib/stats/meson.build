sources = files(
  'stats.c',
)
uses = ['util']
needs = []
