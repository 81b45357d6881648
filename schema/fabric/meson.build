sources += files(
  'devices.c',
  'fabric.c',
  'finding.c',
  'path.c',
  'routes.c',
)
