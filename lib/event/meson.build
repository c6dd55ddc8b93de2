sources = files(
  'action.c',
  'alert.c',
  'calls.c',
  'counters.c',
  'device.c',
  'event.c',
  'finding.c',
  'job.c',
  'loop.c',
  'memory.c',
  'parse.c',
  'phase.c',
  'pressure.c',
  'python.c',
  'scan.c',
  'stack.c',
  'tree.c',
  'usage.c',
  'work.c',
  'write.c',
)
uses = ['util']
needs = [jansson]
