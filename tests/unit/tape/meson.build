unit_tests += {
  'playback': {'sources': files('test-playback.c')},
  'tape': {'sources': files('../../fuzz/fuzz-tape.c', 'test-tape.c')},
}
