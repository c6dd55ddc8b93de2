unit_tests += {
  'job-log': {
    'sources': files('../../../cli/cli.c', '../../../cli/job/log.c', '../../../cli/output.c', 'test-job-log.c'),
    'dependencies': declare_dependency(include_directories: '../../../cli'),
  },
}
