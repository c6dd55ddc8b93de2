unit_tests += {
  'budget': {'sources': files('test-budget.c')},
  'engine': {'sources': files('test-engine.c', 'watch.c')},
  'marker': {'sources': files('test-marker.c', 'watch.c')},
}
