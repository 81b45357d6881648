sources += files(
  'builder.c',
  'diff_multicast.c',
  'diff_pkeys.c',
  'diff_ports.c',
  'diff_qos.c',
  'diff_routes.c',
  'fields.c',
  'fit.c',
  'permit.c',
  'plan.c',
  'port_changes.c',
  'unkept.c',
)
