unit_tests += {
  'apply': files('test_apply.c'),
  'attributes': files('test_attributes.c'),
  'blanking': files('test_blanking.c'),
  'devices': files('test_devices.c'),
  'discover': files('test_discover.c'),
  'pkeys': files('test_pkeys.c'),
  'replies': files('test_replies.c'),
}
