unit_tests += {
  'archive': files('test_archive.c'),
  'doctor': files('test_doctor.c'),
  'explain': files('test_explain.c'),
  'health': files('test_health.c'),
  'trace': files('test_trace.c'),
}
