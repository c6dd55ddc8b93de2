# Each folder lists its suites in unit_tests: name -> { sources, and optionally dependencies }.
unit_tests = {}
sim_sources = []

subdir('sim')
subdir('util')
subdir('event')
subdir('log')
subdir('source')
subdir('pmu')
subdir('live')
subdir('target')
subdir('python')
subdir('phase')
subdir('loop')
subdir('memory')
subdir('apply')
subdir('work')
subdir('sampled')
subdir('account')
subdir('health')
subdir('engine')
subdir('tape')
subdir('insight')
subdir('forecast')
subdir('offload')
subdir('daemon')
subdir('client')
subdir('cli')

check = dependency('check')
harness = static_library('harness', 'main.c', sim_sources, dependencies: [core, check])

foreach name, suite : unit_tests
  test(
    name,
    executable(
      'test-' + name,
      suite['sources'],
      link_with: harness,
      dependencies: [core, check, suite.get('dependencies', [])],
    ),
    env: {'PHASED_SOURCE_DIR': meson.project_source_root()},
    timeout: 600,
  )
endforeach
