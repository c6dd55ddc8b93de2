# One file a command. What several commands share lives in the folders.
cli_sources = files(
  'analyze.c',
  'attach.c',
  'calibrate.c',
  'cli.c',
  'detach.c',
  'diff.c',
  'doctor.c',
  'eta.c',
  'explain.c',
  'export.c',
  'history.c',
  'list.c',
  'main.c',
  'memory.c',
  'model.c',
  'offload.c',
  'output.c',
  'report.c',
  'run.c',
  'skeleton.c',
  'stacks.c',
  'status.c',
  'top.c',
  'tune.c',
  'wait.c',
  'watch.c',
)
cli_dependencies = [core]

subdir('job')
subdir('service')
subdir('hardware')
subdir('view')
subdir('forecast')
subdir('machine')
subdir('skeleton')
subdir('offload')

phasectl = executable('phasectl', cli_sources, dependencies: cli_dependencies, install: true)
