sources += files(
  'bandwidth.c',
  'flow.c',
  'network.c',
  'transition.c',
  'trees.c',
  'turns.c',
  'verify.c',
  'walk.c',
)
