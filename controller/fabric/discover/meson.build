sources += files(
  'discover.c',
  'links.c',
  'nodes.c',
  'path_sls.c',
  'sweep.c',
  'tables.c',
)
