# scripts/fuzz builds and runs these. Target NAME is fuzz-NAME.c; it may have a dictionary
# NAME.dict and first inputs in seeds/NAME/. The value lists its further sources.
fuzzers = {
  'config': [],
  'forest': [],
  'induction': [],
  'log': [],
  'python': files('python-image.c'),
  'recording': [],
  'request': [],
  'tape': [],
  'worker': [],
}

if get_option('fuzzers')
  foreach name, sources : fuzzers
    executable(
      'fuzz-' + name,
      'fuzz-' + name + '.c',
      sources,
      include_directories: include_directories('../..', '../../cli', '../../daemon'),
      dependencies: [broker, core],
      link_args: '-fsanitize=fuzzer',
    )
  endforeach
endif
