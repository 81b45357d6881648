sources += files(
  'keyfile.c',
  'memory_file.c',
  'record.c',
  'revision_log.c',
  'state.c',
  'store.c',
)
