sources += files(
  'capture.c',
  'partitions.c',
  'qos.c',
  'subnet.c',
  'topology.c',
)
