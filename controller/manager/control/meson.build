sources += files(
  'client.c',
  'control.c',
  'protocol.c',
)
