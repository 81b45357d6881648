cli_sources += files(
  'apply.c',
  'commands.c',
  'plan.c',
  'planning.c',
  'terminal.c',
  'training.c',
  'validate.c',
  'what_if.c',
)
