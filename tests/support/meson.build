support_sources += files(
  'sa_rig.c',
  'topologies.c',
)
