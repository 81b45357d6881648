unit_tests += {
  'verify': files('oracle.c', 'rig.c', 'test_verify.c'),
  'verify-failures': files('oracle.c', 'replay.c', 'rig.c', 'test_failures.c'),
  'verify-proof': files('rig.c', 'test_proof.c'),
  'verify-transition': files('oracle.c', 'replay.c', 'rig.c', 'test_transition.c'),
  'verify-trees': files('rig.c', 'test_trees.c'),
}
