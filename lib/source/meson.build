sources = files(
  'live/breakpoints.c',
  'live/clocks.c',
  'live/cores.c',
  'live/endings.c',
  'live/feed.c',
  'live/intake.c',
  'live/live.c',
  'live/meter.c',
  'live/queue.c',
  'live/samplers.c',
  'live/switches.c',
  'live/tree.c',
  'perf/decoder.c',
  'perf/header.c',
  'perf/order.c',
  'perf/recording.c',
  'perf/roles.c',
  'perf/sample.c',
  'perf/stream.c',
  'perf/thinning.c',
)
uses = ['kernel']
needs = [dependency('libzstd')]
