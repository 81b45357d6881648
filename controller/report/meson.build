sources += files(
  'build.c',
  'drift.c',
  'groups.c',
  'history.c',
  'history_diff.c',
  'json.c',
  'json_read.c',
  'junit.c',
  'markdown.c',
  'metric.c',
  'outline.c',
  'prometheus.c',
  'report.c',
  'sarif.c',
  'text.c',
)
subdir('saved_plan')
