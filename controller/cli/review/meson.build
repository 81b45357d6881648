cli_sources += files(
  'audit.c',
  'commands.c',
  'snapshot.c',
)
