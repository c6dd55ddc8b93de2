unit_tests += {'client': {'sources': files('test-client.c')}}
