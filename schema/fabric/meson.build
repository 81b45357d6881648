sources += files(
  'fabric.c',
  'finding.c',
  'path.c',
  'routes.c',
)
