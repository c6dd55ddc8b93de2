opencl = dependency('OpenCL', required: get_option('opencl'))
if not opencl.found()
  subdir_done()
endif

# What is timed must be the same code in every build, and round as the device does.
kernels = static_library(
  'kernels',
  'kernels.c',
  include_directories: lib_include,
  c_args: [
    '-O2',
    '-ftree-vectorize',
    '-g',
    '-ffp-contract=off',
    '-fno-sanitize=all',
    '-DITEMS_PATH="@0@"'.format(meson.current_source_dir() / 'items.h'),
  ],
)

executable(
  'phased-opencl',
  '../../examples/matrix.c',
  'corun.c',
  'device.c',
  'main.c',
  'measure.c',
  'problem.c',
  'timing.c',
  splitter_sources,
  include_directories: ['../../examples', '../../lib/client/public'],
  link_with: kernels,
  dependencies: [layer['stats'], jansson, opencl, dependency('openmp')],
  install: true,
  install_dir: get_option('libexecdir'),
)
