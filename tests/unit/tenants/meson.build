managers = files('managers.c')
unit_tests += {
  'managers': managers + files('test_managers.c'),
  'tenant-search': managers + files(
    'episode.c',
    'events.c',
    'operator.c',
    'quiet.c',
    'referee.c',
    'revision.c',
    'test_search.c',
    'testbed.c',
  ),
}

tenant_site = site + files('tenant_site.c')
unit_tests += {
  'tenant-changes': tenant_site + files('test_changes.c'),
  'tenant-grants': tenant_site + files('test_grants.c'),
  'tenant-names': tenant_site + files('test_names.c'),
  'tenant-succession': managers + files('test_succession.c'),
}
