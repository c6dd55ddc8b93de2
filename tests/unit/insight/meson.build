unit_tests += {'insight': {'sources': files('test-insight.c')}}
