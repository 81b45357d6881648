support_sources = []
subdir('support')
support = declare_dependency(
  link_with: static_library('support', support_sources, dependencies: [core, dependency('cmocka')]),
  dependencies: [core, dependency('cmocka'), dependency('libibmad')],
)

# Tests preload this into programs that are not sanitized.
shared_module(
  'count_smps',
  'support/count_smps.c',
  dependencies: [dependency('libibumad'), cc.find_library('dl')],
  override_options: ['b_sanitize=none'],
)

shared_module(
  'umad_to_snapshot',
  'support/umad_to_snapshot.c',
  c_args: '-Wno-unused-parameter',
  include_directories: root,
  dependencies: dependency('libibumad'),
  override_options: ['b_sanitize=none'],
)
executable('snapshot_server', 'support/snapshot_server.c', dependencies: core)

foreach host_program : ['join_broadcast', 'take_alias']
  executable(
    host_program,
    'support/@0@.c'.format(host_program),
    dependencies: [dependency('libibmad'), dependency('libibumad')],
    override_options: ['b_sanitize=none'],
  )
endforeach

# Each area adds {name: files} for its cmocka programs.
unit_tests = {}
unit_link_args = {}
unit_env = {}
subdir('unit')
foreach name, test_sources : unit_tests
  test(
    name,
    executable(
      'test-' + name,
      test_sources,
      c_args: '-Wno-unused-parameter',
      link_args: unit_link_args.get(name, []),
      dependencies: support,
    ),
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'G_SLICE': 'always-malloc'} + unit_env.get(name, {}),
    protocol: 'tap',
    suite: 'unit',
    timeout: 300,
    workdir: meson.project_source_root(),
  )
endforeach
subdir('fuzz')
subdir('kernel')
subdir('bench')

# Only a build for ThreadSanitizer links it. This tells clang-tidy how it is compiled.
static_library('tsan-glib', 'support/tsan_glib.c', dependencies: libraries, build_by_default: false)
