unit_tests += {
  'apply': files('lab.c', 'test_apply.c'),
  'discover': files('lab.c', 'test_discover.c'),
}
