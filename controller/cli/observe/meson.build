cli_sources += files(
  'commands.c',
  'doctor.c',
  'events.c',
  'explain.c',
  'health.c',
  'inventory.c',
  'report.c',
  'trace.c',
)
