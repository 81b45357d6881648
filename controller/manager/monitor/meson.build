sources += files(
  'archiver.c',
  'explainer.c',
  'monitor.c',
  'route_log.c',
)
