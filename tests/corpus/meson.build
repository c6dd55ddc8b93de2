executable(
  'capture',
  'capture.c',
  'survey.c',
  dependencies: [core, threads],
  link_args: '-Wl,--wrap=recorder_record',
)

test(
  'corpus',
  find_program('evaluate'),
  args: ['--check', '--replay', executable('replay', 'levels.c', 'replay.c', dependencies: core)],
  timeout: 600,
)
