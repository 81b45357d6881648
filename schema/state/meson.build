sources += files(
  'keyring.c',
  'memory.c',
  'memory_format.c',
  'revision.c',
  'revision_parts.c',
  'roster.c',
)
