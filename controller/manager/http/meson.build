sources += files(
  'endpoint.c',
  'listener.c',
  'metrics.c',
  'pages.c',
  'questions.c',
  'worker.c',
)
