unit_tests += {
  'base': files('test_base.c'),
  'wire': files('test_wire.c'),
}
