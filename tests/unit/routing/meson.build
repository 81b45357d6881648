unit_tests += {
  'routing': files('rig.c', 'test_routing.c'),
  'routing-fit': files('../daemon/traffic.c', 'test_fit.c'),
  'routing-repair': files('rig.c', 'test_repair.c'),
  'routing-properties': files('rig.c', 'test_properties.c'),
}
