sources += files(
  'apply.c',
  'lingering.c',
  'remember.c',
  'tops.c',
  'writer.c',
)
