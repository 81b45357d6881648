sources += files(
  'multicast.c',
)
