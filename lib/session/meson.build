sources = files(
  'advisers.c',
  'host.c',
  'pipeline.c',
  'polls.c',
  'session.c',
)
uses = ['source', 'target', 'engine', 'tape', 'insight']
needs = []
