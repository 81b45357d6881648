unit_tests += {
  'drift': files('../pipeline/lab.c', 'test_drift.c'),
  'saved-plan': files('../pipeline/lab.c', 'test_saved_plan.c'),
}
