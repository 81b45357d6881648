sources += files(
  'keyfile.c',
  'state.c',
  'store.c',
)
