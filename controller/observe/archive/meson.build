sources += files(
  'counters.c',
  'database.c',
  'events.c',
  'routes.c',
)
