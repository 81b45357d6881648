sources += files(
  'permission.c',
  'render.c',
  'ways.c',
)
