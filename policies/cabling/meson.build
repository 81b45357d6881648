sources += files(
  'description.c',
  'identity.c',
  'match.c',
  'names.c',
  'select.c',
  'use.c',
  'wiring.c',
)
