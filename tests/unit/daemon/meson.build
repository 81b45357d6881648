site = files('../pipeline/lab.c', 'site.c')
unit_tests += {
  'daemon': site + files('test_daemon.c'),
  'soak': site + files('test_soak.c'),
}
