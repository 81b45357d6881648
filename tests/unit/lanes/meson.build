unit_tests += {
  'lanes': files('judge.c', 'test_lanes.c'),
  'lanes-asking': files('test_asking.c'),
  'lanes-dependencies': files('test_dependencies.c'),
  'lanes-heritage': files('test_heritage.c'),
  'lanes-properties': files('judge.c', 'test_properties.c'),
}
