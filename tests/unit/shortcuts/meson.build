recompute = files('recompute.c')
wraps = []
foreach function : [
  'basis_keeps_names',
  'discover',
  'fabric_changes_find',
  'fabric_refreeze',
  'memory_file_update',
  'plan_build',
  'sa_view_new',
]
  wraps += '-Wl,--wrap=' + function
endforeach

# The searches for tenants that can talk are played once more, more briefly, under this judge.
foreach name, test_sources : {
  'shortcuts': tenant_site + files('test_shortcuts.c'),
  'shortcuts-in-tenant-search': unit_tests['tenant-search'],
  'shortcuts-in-delegation-search': unit_tests['delegation-search'],
}
  unit_tests += {name: test_sources + recompute}
  unit_link_args += {name: wraps}
endforeach
unit_env += {
  'shortcuts-in-tenant-search': {'SEARCH_EVENTS': '400'},
  'shortcuts-in-delegation-search': {'SEARCH_EVENTS': '200'},
}
