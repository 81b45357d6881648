sources += files(
  'fold.c',
  'links.c',
  'shape.c',
  'netlist.c',
  'yaml.c',
)
