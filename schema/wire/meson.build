sources += files(
  'units.c',
)
