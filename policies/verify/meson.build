sources += files(
  'bandwidth.c',
  'flow.c',
  'mixture.c',
  'network.c',
  'order.c',
  'phases.c',
  'transition.c',
  'trees.c',
  'turns.c',
  'verify.c',
  'walk.c',
)
