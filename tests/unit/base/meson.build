unit_tests += {'wire': files('test_wire.c')}
