sources += files(
  'congestion.c',
  'crossings.c',
  'errors.c',
  'explain.c',
  'hosts.c',
  'lost_links.c',
  'rates.c',
  'recall.c',
  'render.c',
  'reroutes.c',
  'revisions.c',
  'tenants.c',
)
