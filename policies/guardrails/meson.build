sources += files(
  'check_spec.c',
  'check_tables.c',
  'exclusive.c',
  'impact.c',
  'implied.c',
  'judge.c',
  'reach.c',
  'rules.c',
)
