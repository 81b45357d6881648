unit_tests += {
  'doctor': files('../pipeline/lab.c', 'test_doctor.c'),
  'health': files('../pipeline/lab.c', 'test_health.c'),
  'trace': files('../pipeline/lab.c', 'test_trace.c'),
}
