unit_tests += {
  'maps': {'sources': files('test-maps.c')},
  'name': {'sources': files('test-name.c')},
  'pipeline': {'sources': files('test-pipeline.c')},
}
if host_machine.cpu_family() == 'x86_64'
  unit_tests += {
    'decode': {'sources': files('test-decode.c')},
    'forest': {'sources': files('../../fuzz/fuzz-forest.c', 'test-forest.c')},
    'lookup': {
      'sources': files('self.c', 'test-lookup.c'),
      'dependencies': declare_dependency(compile_args: '-g'),
    },
    'space': {'sources': files('self.c', 'test-space.c')},
    'unwind': {'sources': files('self.c', 'test-unwind.c')},
  }
endif
