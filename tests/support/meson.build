support_sources += files(
  'lab.c',
  'sa_rig.c',
  'specs.c',
  'topologies.c',
)
