unit_tests += {
  'bracket': {'sources': files('test-bracket.c')},
  'formula': {'sources': files('test-formula.c')},
  'outlook': {'sources': files('test-outlook.c')},
  'pressure': {'sources': files('test-pressure.c')},
  'quantities': {'sources': files('test-quantities.c')},
  'race': {'sources': files('test-race.c') + race_sources},
  'stats': {'sources': files('test-stats.c')},
  'tuner': {'sources': files('test-tuner.c')},
}
