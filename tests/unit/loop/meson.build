unit_tests += {
  'choice': {'sources': files('test-choice.c')},
  'judge': {'sources': files('test-judge.c')},
}
