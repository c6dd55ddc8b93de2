unit_tests += {'stint': {'sources': files('test-stint.c')}}
