sources = files(
  'alerts.c',
  'analysis.c',
  'backlog.c',
  'budget.c',
  'engine.c',
)
uses = ['analysis']
needs = []
