sources += files(
  'changes.c',
  'congestion.c',
  'crossings.c',
  'errors.c',
  'explain.c',
  'hosts.c',
  'rates.c',
  'recall.c',
  'render.c',
  'reroutes.c',
  'tenants.c',
)
