support_sources += files(
  'clusters.c', 'lab.c',
  'sa_rig.c',
  'specs.c',
  'topologies.c',
)
