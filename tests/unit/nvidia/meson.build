unit_tests += {
  'survey': files('test_survey.c'),
  'obstacles': site + files('test_obstacles.c'),
  'umad-pair': files('test_umad_pair.c'),
}
