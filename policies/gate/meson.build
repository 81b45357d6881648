sources += files(
  'contradiction.c',
  'evidence.c',
  'gate.c',
  'grants.c',
  'joins.c',
  'masters.c',
  'objections.c',
  'rest.c',
  'roster_update.c',
  'unseen.c',
)
