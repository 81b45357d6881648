sources += files(
  'diagnosis.c',
  'fabric.c',
  'machine.c',
)
