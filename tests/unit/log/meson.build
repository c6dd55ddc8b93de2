unit_tests += {
  'log-reader': {'sources': files('../../fuzz/fuzz-log.c', 'test-reader.c')},
  'log-writer': {'sources': files('test-writer.c')},
}

# For tests/system/test_stored.py and tests/bench/stored.
executable('store', 'store.c', dependencies: layer['log'])
