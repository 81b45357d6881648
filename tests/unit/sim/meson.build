unit_tests += {
  'dump': files('test_dump.c'),
  'sim-agent': files('rig.c', 'test_agent.c'),
  'sim-counters': files('rig.c', 'test_counters.c'),
  'sim-transport': files('rig.c', 'test_transport.c'),
  'snapshot': files('rig.c', 'test_snapshot.c'),
}
