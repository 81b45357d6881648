sources += files(
  'health.c',
  'history.c',
  'monitor.c',
  'reader.c',
  'render.c',
)
