sources += files(
  'answers.c',
  'data.c',
  'page.c',
)

page_parts = {
  'map_markup': files('page/map.html'),
  'map_style': files('page/map.css'),
  'map_script': files(
    'page/text.js',
    'page/model.js',
    'page/search.js',
    'page/titles.js',
    'page/layout.js',
    'page/view.js',
    'page/camera.js',
    'page/marks.js',
    'page/picture.js',
    'page/dom.js',
    'page/daemon.js',
    'page/timeline.js',
    'page/strip.js',
    'page/plot.js',
    'page/explain.js',
    'page/findings.js',
    'page/results.js',
    'page/busiest.js',
    'page/tabs.js',
    'page/details.js',
    'page/header.js',
    'page/input.js',
    'page/main.js',
  ),
}
foreach name, parts : page_parts
  sources += custom_target(
    input: parts,
    output: name + '.c',
    command: [find_program('embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach
