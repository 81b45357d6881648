unit_tests += {
  'multicast': files('test_multicast.c'),
  'sa-events': files('test_events.c'),
  'sa-groups': files('test_groups.c'),
  'sa-layouts': files('test_layouts.c'),
  'sa-paths': files('test_paths.c'),
  'sa-requests': files('test_requests.c'),
  'sa-storm': files('test_storm.c'),
}
