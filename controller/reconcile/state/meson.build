sources += files(
  'keyfile.c',
  'record.c',
  'revision_log.c',
  'state.c',
  'store.c',
)
