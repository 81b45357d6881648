unit_tests += {
  'routing': files('rig.c', 'test_routing.c'),
  'routing-fit': files('../daemon/traffic.c', 'test_fit.c'),
  'routing-repair': files('rig.c', 'test_repair.c'),
  'routing-rings': files('rig.c', 'test_rings.c'),
  'routing-traffic': files('rig.c', 'test_traffic.c'),
  'routing-properties': files('rig.c', 'test_properties.c'),
}
