sources += files(
  'check_spec.c',
  'impact.c',
  'implied.c',
  'reach.c',
  'rules.c',
)
