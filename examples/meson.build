executable(
  'multiply',
  'multiply.c',
  dependencies: libphased_dependency,
  override_options: ['optimization=3'],
)
executable('neighbour', 'neighbour.c')
install_data('prefetch', install_dir: get_option('datadir') / 'doc/phased/examples')
