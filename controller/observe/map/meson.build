sources += files(
  'data.c',
  'page.c',
)

page_parts = {
  'map_markup': files('page/map.html'),
  'map_style': files('page/map.css'),
  'map_script': files('page/model.js', 'page/layout.js', 'page/picture.js', 'page/panel.js', 'page/main.js'),
}
foreach name, parts : page_parts
  sources += custom_target(
    input: parts,
    output: name + '.c',
    command: [find_program('embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach
