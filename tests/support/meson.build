support_sources += files(
  'topologies.c',
)
