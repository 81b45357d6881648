unit_tests += {
  'routing': files('rig.c', 'test_routing.c'),
  'routing-hidden': files('../daemon/traffic.c', 'test_hidden.c'),
  'routing-repair': files('rig.c', 'test_repair.c'),
  'routing-properties': files('rig.c', 'test_properties.c'),
}
