cli_sources += files(
  'main.c',
  'options.c',
  'session.c',
  'session_apply.c',
)
subdir('convert')
subdir('core')
subdir('daemon')
subdir('observe')
subdir('review')
