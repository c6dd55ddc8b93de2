unit_tests += {
  'stint': {'sources': files('test-stint.c')},
  'work': {'sources': files('test-work.c')},
}
