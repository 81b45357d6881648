sources += files(
  'links.c',
  'shape.c',
  'sketch.c',
  'yaml.c',
)
