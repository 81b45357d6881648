cli_sources += files(
  'history.c',
  'rollback.c',
)
