sources += files(
  'discover.c',
  'links.c',
  'nodes.c',
  'sweep.c',
  'tables.c',
)
