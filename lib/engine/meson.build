sources = files(
  'analysis.c',
  'backlog.c',
  'budget.c',
  'course.c',
  'engine.c',
  'hindrance.c',
  'lookout.c',
  'standing.c',
  'status.c',
)
uses = ['analysis']
needs = []
