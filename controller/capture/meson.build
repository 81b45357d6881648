sources += files(
  'capture.c',
  'partitions.c',
  'qos.c',
  'sketch.c',
  'sketch_links.c',
  'sketch_shape.c',
  'subnet.c',
  'topology.c',
  'yaml.c',
)
