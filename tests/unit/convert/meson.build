unit_tests += {'takeover': files('test_takeover.c')}
