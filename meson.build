project(
  'phased',
  'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPHASED_VERSION="@0@"'.format(meson.project_version()),
  '-fno-math-errno',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wno-unused-parameter',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
  language: 'c',
)
if cc.get_id() == 'gcc' and cc.version().version_compare('< 11')
  # They warn of designated initialisers, of any local named main, and of cuts that are meant.
  noise = ['-Wno-missing-field-initializers', '-Wno-main', '-Wno-format-truncation']
  add_project_arguments(noise, language: 'c')
endif
if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson')
libsystemd = dependency('libsystemd')

subdir('bpf')
subdir('lib')
subdir('daemon')
subdir('cli')
subdir('plugins')
subdir('examples')
subdir('conf')
subdir('man')

# As in the source tree, so that their links hold.
doc_dir = get_option('datadir') / 'doc/phased'
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)
install_subdir('examples', exclude_files: 'meson.build', install_dir: doc_dir)

if get_option('tests')
  subdir('tests')
endif
