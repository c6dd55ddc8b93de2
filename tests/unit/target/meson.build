unit_tests += {
  'maps': {'sources': files('test-maps.c')},
  'name': {'sources': files('test-name.c')},
  'pipeline': {'sources': files('test-pipeline.c')},
  'track': {'sources': files('test-track.c')},
}
if host_machine.cpu_family() == 'x86_64'
  # Counters are read from what each compiler that is at hand makes of a loop.
  counted = []
  foreach compiler : ['gcc', 'clang', 'gfortran']
    fortran = compiler == 'gfortran'
    program = find_program(compiler, required: false)
    foreach level : program.found() ? ['0', '1', '2', '3', 's'] : []
      counted += custom_target(
        input: fortran ? 'counted.f90' : 'counted.c',
        output: 'counted-@0@-O@1@.so'.format(compiler, level),
        command: [
          [program, '-O' + level, fortran ? '-fno-underscoring' : []],
          ['-shared', '-fPIC', '@INPUT@', '-o', '@OUTPUT@'],
        ],
      )
    endforeach
  endforeach

  unit_tests += {
    'counts': {
      'sources': files('../../fuzz/fuzz-induction.c', 'self.c', 'test-counts.c'),
      'dependencies': declare_dependency(
        sources: counted,
        compile_args: '-DCOUNTED_DIR="@0@"'.format(meson.current_build_dir()),
      ),
    },
    'decode': {'sources': files('test-decode.c')},
    'forest': {'sources': files('../../fuzz/fuzz-forest.c', 'test-forest.c')},
    'lookup': {
      'sources': files('self.c', 'test-lookup.c'),
      'dependencies': declare_dependency(compile_args: '-g'),
    },
    'space': {'sources': files('self.c', 'test-space.c')},
    'unwind': {'sources': files('self.c', 'test-unwind.c')},
  }

  # gold lays the unwind tables out in another order.
  if cc.has_link_argument('-fuse-ld=gold') and get_option('b_sanitize') == 'none'
    unit_tests += {
      'space-gold': {
        'sources': files('self.c', 'test-space.c'),
        'dependencies': declare_dependency(link_args: '-fuse-ld=gold'),
      },
    }
  endif
endif
