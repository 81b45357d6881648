sources += files(
  'arena.c',
  'date.c',
  'diag.c',
  'error.c',
  'file.c',
  'gzip.c',
  'idmap.c',
  'json.c',
  'log.c',
  'parallel.c',
  'text.c',
)
