sources += files(
  'rings.c',
  'servers.c',
)
