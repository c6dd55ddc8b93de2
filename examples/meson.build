executable(
  'multiply',
  'multiply.c',
  dependencies: libphased_dependency,
  override_options: ['optimization=3'],
)
executable('neighbour', 'neighbour.c')
