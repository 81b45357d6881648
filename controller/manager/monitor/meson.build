sources += files(
  'archiver.c',
  'monitor.c',
)
