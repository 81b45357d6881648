sources += files(
  'inherited.c',
  'maps.c',
  'overrides.c',
  'rotation.c',
  'sls.c',
)
