executable(
  'multiply',
  'multiply.c',
  dependencies: libphased_dependency,
  override_options: ['optimization=3'],
)
executable('neighbour', 'neighbour.c')
if opencl.found()
  executable('sparse', 'sparse.c', 'matrix.c', dependencies: [libphased_dependency, opencl, libm])
endif
