sources += files(
  'discover.c',
  'links.c',
  'nodes.c',
  'path_sls.c',
  'questions.c',
  'survey.c',
  'sweep.c',
  'tables.c',
)
