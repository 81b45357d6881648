sources += files(
  'apply.c',
  'remember.c',
  'writer.c',
)
