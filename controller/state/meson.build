sources += files(
  'state.c',
)
