sources += files(
  'check.c',
  'format.c',
  'record.c',
)
