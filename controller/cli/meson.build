cli_sources += files(
  'main.c',
  'options.c',
)
subdir('convert')
subdir('core')
subdir('daemon')
subdir('observe')
subdir('review')
