sources += files(
  'check_spec.c',
  'check_tables.c',
  'cohorts.c',
  'exclusive.c',
  'impact.c',
  'implied.c',
  'judge.c',
  'reach.c',
  'rules.c',
  'tenant_joins.c',
)
