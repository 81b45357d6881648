sources += files(
  'baseline.c',
  'failure.c',
  'single_failures.c',
)
