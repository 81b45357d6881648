cli_sources += files(
  'commands.c',
  'doctor.c',
  'health.c',
  'report.c',
  'trace.c',
)
