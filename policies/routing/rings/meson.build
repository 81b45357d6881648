sources += files(
  'contention.c',
  'descent.c',
  'detours.c',
  'exchange.c',
  'flows.c',
  'overlay.c',
  'pairs.c',
)
