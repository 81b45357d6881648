cli_sources += files(
  'commands.c',
  'job.c',
  'partition.c',
  'run.c',
  'status.c',
  'token.c',
)
