unit_tests += {
  'lanes': files('judge.c', 'test_lanes.c'),
  'lanes-asking': files('test_asking.c'),
  'lanes-dependencies': files('test_dependencies.c'),
  'lanes-inherited': files('test_inherited.c'),
  'lanes-properties': files('judge.c', 'test_properties.c'),
}
