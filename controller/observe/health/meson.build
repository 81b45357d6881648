sources += files(
  'health.c',
  'history.c',
  'reader.c',
  'render.c',
  'signal.c',
  'waiting.c',
)
