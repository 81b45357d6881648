sources += files(
  'client.c',
  'keyfile.c',
  'protocol.c',
  'store.c',
)
