# The only public C API.
race_sources = files('costs.c', 'race.c')
splitter_sources = files('rows.c', 'splitter.c')

libphased = shared_library(
  'phased',
  files('picker.c', 'watch.c'),
  race_sources,
  splitter_sources,
  dependencies: [layer['client'], layer['stats']],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libphased.map',
  link_depends: 'libphased.map',
  version: '1.1.0',
  install: true,
)
libphased_dependency = declare_dependency(
  link_with: libphased,
  include_directories: include_directories('.'),
)

install_headers('phased.h')
import('pkgconfig').generate(
  name: 'libphased',
  description: 'Events of the phased daemon, a picker among variants and a splitter of work',
  libraries: ['-L${libdir}', '-lphased'],
)
