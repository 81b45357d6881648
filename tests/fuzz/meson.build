# With -Dfuzz=true and clang, each target is a libFuzzer program. Otherwise it replays its seeds as a test.
fs = import('fs')
foreach name : ['cabling', 'control', 'dump', 'import', 'keyfile', 'mad', 'opensm', 'plan', 'snapshot', 'spec', 'state']
  source = 'fuzz_@0@.c'.format(name)
  if not fs.exists(source)
    continue
  elif get_option('fuzz')
    executable('fuzz-' + name, source, dependencies: support, link_args: '-fsanitize=fuzzer')
  else
    test(
      'fuzz-' + name,
      executable('fuzz-' + name, source, 'replay.c', dependencies: support),
      args: meson.current_source_dir() / 'corpus' / name,
      env: {'G_SLICE': 'always-malloc'},
      suite: 'fuzz',
      timeout: 120,
    )
  endif
endforeach
