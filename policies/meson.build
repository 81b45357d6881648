sources += files(
  'culprit.c',
  'lids.c',
  'managers.c',
  'partitions.c',
  'ports.c',
  'power.c',
  'qos.c',
  'qos_lanes.c',
  'stuck.c',
  'takeover.c',
  'target.c',
)
subdir('cabling')
subdir('guardrails')
subdir('multicast')
subdir('routing')
subdir('verify')
