sources += files(
  'bundle.c',
  'diagnosis.c',
  'fabric.c',
  'machine.c',
)
