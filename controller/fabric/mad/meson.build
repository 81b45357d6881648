sources += files(
  'attributes.c',
  'pipeline.c',
  'umad.c',
)
