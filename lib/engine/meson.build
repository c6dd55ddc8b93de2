sources = files(
  'alerts.c',
  'analysis.c',
  'backlog.c',
  'budget.c',
  'engine.c',
  'hindrance.c',
)
uses = ['analysis']
needs = []
