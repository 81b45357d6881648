sources += files(
  'keyfile.c',
)
