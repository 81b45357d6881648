sources += files(
  'draft.c',
  'draft_links.c',
  'draft_shape.c',
  'yaml.c',
)
