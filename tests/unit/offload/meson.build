unit_tests += {
  'advisor': {'sources': files('test-advisor.c')},
  'splitter': {'sources': files('test-splitter.c') + splitter_sources},
}
