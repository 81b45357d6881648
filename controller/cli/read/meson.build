cli_sources += files(
  'audit.c',
  'capture.c',
  'commands.c',
  'snapshot.c',
)
