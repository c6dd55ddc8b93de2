sources = files(
  'binary.c',
  'calls.c',
  'catalog.c',
  'classes.c',
  'counts.c',
  'debug.c',
  'frames.c',
  'gauges.c',
  'launch.c',
  'loops.c',
  'lines.c',
  'maps.c',
  'module.c',
  'mpi.c',
  'name.c',
  'resolve.c',
  'role.c',
  'space.c',
  'symbols.c',
  'track.c',
  'unwind.c',
)
subdir('python')
uses = ['arch']
needs = [dependency('libelf'), dependency('libdw'), dependency('zlib'), cc.find_library('iberty')]
