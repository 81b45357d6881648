# Needs what install-packages installs, so it runs only when named: meson test --suite kernel
add_test_setup('default', exclude_suites: ['kernel'], is_default: true)
test(
  'kernel',
  find_program('/usr/bin/python3', 'python3'),
  args: ['-B', '-m', 'pytest', meson.current_source_dir()],
  depends: fabctl,
  env: {'FABCTL': fabctl.full_path(), 'KERNEL_TEST_BUILD': meson.current_build_dir() / 'guest'},
  is_parallel: false,
  suite: 'kernel',
  timeout: 1200,
)
