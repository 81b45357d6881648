sources += files(
  'dispatcher.c',
  'responder.c',
)
