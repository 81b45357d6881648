cli_sources += files(
  'commands.c',
  'run.c',
  'status.c',
)
