sources += files(
  'keyring.c',
  'memory.c',
  'memory_format.c',
  'roster.c',
)
