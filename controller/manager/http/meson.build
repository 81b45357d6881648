sources += files(
  'listener.c',
  'metrics.c',
  'pages.c',
)
