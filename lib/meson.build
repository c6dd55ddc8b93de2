# One library a layer. Each folder sets its `sources`, the earlier layers that it `uses`, and the
# outside libraries that it `needs`. model/ is plain data, in headers alone.
lib_include = include_directories('.')
layer = {}

foreach name : [
  'compat',
  'util',
  'stats',
  'event',
  'log',
  'arch',
  'kernel',
  'source',
  'target',
  'analysis',
  'engine',
  'tape',
  'insight',
  'session',
  'client',
]
  subdir(name)
  foreach used : uses
    needs += layer[used]
  endforeach
  archive = static_library(
    name,
    sources,
    include_directories: lib_include,
    dependencies: needs,
    gnu_symbol_visibility: 'hidden',
  )
  layer += {
    name: declare_dependency(
      link_with: archive,
      include_directories: lib_include,
      dependencies: needs,
    ),
  }
endforeach

# For phasectl and the tests, which may use any of them.
core = declare_dependency(dependencies: [layer['session'], layer['log'], layer['client']])

subdir('client/public')
