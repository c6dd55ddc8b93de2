# What rewritten programs link against. It needs no LLVM, and no BLAS until it runs.
multipliers = []
foreach real : ['float', 'double']
  multipliers += static_library(
    'multiply-' + real,
    'multiply.c',
    c_args: ['-DREAL=' + real, '-DRUN_STEP=run_step_' + real, '-ffp-contract=fast'],
    include_directories: lib_include,
    override_options: ['optimization=3'],
  )
endforeach

shared_library(
  'phased-recipes',
  'blas.c',
  'plan.c',
  'product.c',
  'stencil.c',
  'tile.c',
  'zone.c',
  link_with: multipliers,
  include_directories: lib_include,
  dependencies: [libphased_dependency, libm, threads, cc.find_library('dl')],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'recipes.map',
  link_depends: 'recipes.map',
  version: '1.0.0',
  install: true,
)
