unit_tests += {
  'ranges': files('test_ranges.c'),
  'spec': files('test_spec.c'),
}
