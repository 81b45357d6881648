sources += files(
  'follower.c',
  'repository.c',
)
