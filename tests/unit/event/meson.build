unit_tests += {
  'event': {'sources': files('test-event.c')},
  'scan': {'sources': files('test-scan.c')},
}
