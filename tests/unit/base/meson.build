unit_tests += {
  'base': files('test_base.c'),
  'since': files('test_since.c'),
  'table': files('test_table.c'),
  'wire': files('test_wire.c'),
}
