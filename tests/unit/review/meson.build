unit_tests += {
  'drift': files('test_drift.c'),
  'saved-plan': files('test_saved_plan.c'),
}
