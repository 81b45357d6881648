sources += files(
  'keyring.c',
)
