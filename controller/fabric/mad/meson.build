sources += files(
  'attributes.c',
  'engine.c',
  'pipeline.c',
  'umad.c',
)
