cli_sources += files(
  'commands.c',
  'export.c',
  'import.c',
)
