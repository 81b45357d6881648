sources += files(
  'inventory.c',
  'render.c',
  'serials.c',
)
