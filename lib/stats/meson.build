sources = files(
  'bracket.c',
  'rhythm.c',
  'stats.c',
)
uses = ['util']
needs = []
