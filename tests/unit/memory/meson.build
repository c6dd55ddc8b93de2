unit_tests += {'memory': {'sources': files('stage.c', 'test-memory.c')}}
unit_tests += {'survey': {'sources': files('test-survey.c', 'stage.c')}}
unit_tests += {'order': {'sources': files('test-order.c')}}
