unit_tests += {
  'apply': files('lab.c', 'test_apply.c'),
  'devices': files('lab.c', 'test_devices.c'),
  'discover': files('lab.c', 'test_discover.c'),
}
