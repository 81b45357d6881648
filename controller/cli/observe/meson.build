cli_sources += files(
  'commands.c',
  'doctor.c',
  'health.c',
  'inventory.c',
  'report.c',
  'trace.c',
)
