cli_sources += files('drift.c', 'keeper.c', 'like.c', 'scaling.c', 'space.c')
cli_sources += files('notation.c', 'pricing.c')

cli_sources += files('network.c')
cli_dependencies += declare_dependency(
  compile_args: '-DPHASED_LIBEXEC="@0@"'.format(get_option('prefix') / get_option('libexecdir')),
)
