sources = files(
  'rhythm.c',
  'stats.c',
)
uses = ['util']
needs = []
