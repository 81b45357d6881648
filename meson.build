project(
  'fabctl',
  'c',
  version: '0.8.0',
  license: 'BSD-2-Clause',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release', 'b_ndebug=false'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFABCTL_VERSION="@0@"'.format(meson.project_version()),
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72',
  language: 'c',
)
strict_warnings = cc.get_supported_arguments(
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wpointer-arith',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
)

systemd = dependency('libsystemd', required: get_option('systemd'))
if systemd.found()
  add_project_arguments('-DHAVE_SYSTEMD', language: 'c')
endif
libraries = [
  cc.find_library('csv', has_headers: 'csv.h'),
  cc.find_library('m'),
  dependency('glib-2.0', version: '>= 2.72', include_type: 'system'),
  dependency('gnutls'),
  dependency('jansson'),
  dependency('libcyaml'),
  dependency('libibumad'),
  dependency('libmagic', version: '>= 5.40'),
  dependency('libmicrohttpd', version: '>= 0.9.75'),
  dependency('libpcre2-8'),
  dependency('libzstd'),
  dependency('sqlite3'),
  dependency('threads'),
  dependency('yaml-0.1'),
  dependency('zlib'),
  systemd,
]
root = include_directories('.')

# Each directory adds its files to one of these.
sources = []
cli_sources = []
subdir('schema')
subdir('policies')
subdir('controller')
if get_option('b_sanitize') == 'thread'
  sources += files('tests/support/tsan_glib.c')
endif

core = declare_dependency(
  link_with: static_library('fabctl', sources, c_args: strict_warnings, dependencies: libraries),
  include_directories: root,
  dependencies: libraries,
)
fabctl = executable('fabctl', cli_sources, c_args: strict_warnings, dependencies: core, install: true)

subdir('contrib')

if get_option('tests')
  subdir('tests')
endif
