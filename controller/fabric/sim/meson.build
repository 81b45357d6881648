sources += files(
  'agent.c',
  'attachment.c',
  'clock.c',
  'declared.c',
  'forward.c',
  'links.c',
  'performance.c',
  'port_info.c',
  'sim.c',
  'tables.c',
  'vendor.c',
)
