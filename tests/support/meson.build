support_sources += files(
  'lab.c',
  'sa_rig.c',
  'topologies.c',
)
