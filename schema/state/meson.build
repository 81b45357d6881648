sources += files(
  'delegated.c',
  'delegated_backup.c',
  'delegated_format.c',
  'jobs.c',
  'keyring.c',
  'memory.c',
  'memory_format.c',
  'port_names.c',
  'revision.c',
  'revision_parts.c',
  'roster.c',
)
