cli_sources += files('file.c', 'ranks.c')

# What is timed must be the same code in every build.
cli_dependencies += [
  cc.find_library('dl'),
  declare_dependency(
    link_with: static_library(
      'measure',
      'measure.c',
      include_directories: '..',
      dependencies: [core, threads],
      c_args: ['-O2', '-fno-sanitize=all'],
    ),
  ),
]
