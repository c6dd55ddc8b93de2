# A plugin fits one major version of LLVM, and takes its symbols from the program that loads it.
wanted = get_option('patterns')
llvm_config = find_program(get_option('llvm_config'), required: wanted)
if not llvm_config.found() or not add_languages('cpp', native: false, required: wanted)
  subdir_done()
endif

llvm_version = run_command(llvm_config, '--version', check: true).stdout().strip()
llvm_headers = run_command(llvm_config, '--includedir', check: true).stdout().strip()
llvm_has_rtti = run_command(llvm_config, '--has-rtti', check: true).stdout().strip() == 'YES'
if not wanted.require(
  llvm_version.version_compare('>= 14') and import('fs').exists(llvm_headers / 'llvm/Pass.h'),
  error_message: 'install the headers of LLVM 14 or later (llvm-dev), or set -Dllvm_config',
).allowed()
  subdir_done()
endif

subdir('runtime')

patterns_libdir = get_option('prefix') / get_option('libdir')
patterns_dir = patterns_libdir / 'phased-patterns'
shared_module(
  'phased-patterns',
  'nest.cc',
  'plugin.cc',
  'product.cc',
  'rewrite.cc',
  'space.cc',
  'stencil.cc',
  cpp_args: [
    '-isystem' + llvm_headers,
    '-DPHASED_VERSION="@0@"'.format(meson.project_version()),
    '-Wno-unused-parameter',
    llvm_has_rtti ? [] : '-fno-rtti',
  ],
  dependencies: cc.find_library('dl'),
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['cpp_std=c++17', 'b_sanitize=none'],
  install: true,
  install_dir: patterns_dir,
)

# -fplugin loads it early enough for its option to be known.
foreach name, place : {
  'phased-patterns': [patterns_dir, patterns_libdir, ''],
  'phased-patterns-uninstalled': [
    meson.current_build_dir(),
    meson.current_build_dir() / 'runtime',
    ' -Wl,-rpath,${libdir}',
  ],
}
  configure_file(
    input: 'phased-patterns.pc.in',
    output: name + '.pc',
    configuration: {
      'PLUGIN': place[0] / 'libphased-patterns.so',
      'LIBDIR': place[1],
      'RPATH': place[2],
      'LLVM': llvm_version.split('.')[0],
      'VERSION': meson.project_version(),
    },
    install: name == 'phased-patterns',
    install_dir: get_option('libdir') / 'pkgconfig',
  )
endforeach
