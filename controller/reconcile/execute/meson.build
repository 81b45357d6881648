sources += files(
  'apply.c',
  'lingering.c',
  'remember.c',
  'writer.c',
)
