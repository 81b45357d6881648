sources += files(
  'attributes.c',
  'blanking.c',
  'engine.c',
  'pcap.c',
  'pipeline.c',
  'umad.c',
  'umad_pair.c',
)
