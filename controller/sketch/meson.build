sources += files(
  'fold.c',
  'links.c',
  'shape.c',
  'sketch.c',
  'yaml.c',
)
