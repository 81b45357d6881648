sources += files(
  'defaults.c',
  'load.c',
  'pattern.c',
  'ranges.c',
  'spec.c',
)
