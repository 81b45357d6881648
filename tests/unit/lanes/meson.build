unit_tests += {
  'lanes': files('../pipeline/lab.c', 'judge.c', 'test_lanes.c'),
  'lanes-properties': files('../pipeline/lab.c', 'judge.c', 'test_properties.c'),
}
