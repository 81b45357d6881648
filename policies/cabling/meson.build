sources += files(
  'cabling.c',
  'check_faults.c',
  'check_links.c',
  'check_nodes.c',
  'description.c',
  'identity.c',
  'match.c',
  'names.c',
  'select.c',
  'summary.c',
  'use.c',
  'wiring.c',
)
