sources += files(
  'describe.c',
  'members.c',
  'pairs.c',
  'risks.c',
  'sections.c',
  'settings.c',
  'tenancy.c',
  'topology.c',
  'values.c',
)
