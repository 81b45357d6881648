site = files('site.c')
small_site = site + files('small_site.c')
unit_tests += {
  'calls': files('test_calls.c'),
  'revision-log': files('test_revision_log.c'),
  'bystanders': site + files('test_bystanders.c', 'traffic.c', 'ward.c'),
  'daemon': small_site + files('test_daemon.c'),
  'daemon-holds': small_site + files('test_holds.c'),
  'daemon-sources': small_site + files('test_sources.c'),
  'dispatcher': files('test_dispatcher.c'),
  'driver': site + files('test_driver.c'),
  'generated-key': site + files('test_generated_key.c'),
  'fast-reroute': site + files('test_fast_reroute.c'),
  'foreign': site + files('test_foreign.c'),
  'keyfile': site + files('test_keyfile.c'),
  'responder': files('test_responder.c'),
  'soak': site + files('test_soak.c'),
  'stuck': site + files('test_stuck.c', 'traffic.c', 'ward.c'),
  'trust': files('test_trust.c'),
  'umad': files('test_umad.c'),
}
