if not cc.has_header('slurm/spank.h', required: get_option('slurm'))
  subdir_done()
endif

libexec = get_option('prefix') / get_option('libexecdir')
slurm_dir = get_option('prefix') / get_option('libdir') / 'phased'

companion = executable(
  'phased-slurm',
  'command.c',
  'companion.c',
  'deadline.c',
  'farewell.c',
  'notice.c',
  'say.c',
  'task.c',
  dependencies: [layer['client'], layer['log'], wording],
  install: true,
  install_dir: libexec,
)

# It is loaded into Slurm's own programs, so it brings no library with it, nor a sanitizer's.
shared_module(
  'phased-spank',
  '../../lib/util/fd.c',
  '../../lib/util/parse.c',
  'notice.c',
  'plugin.c',
  name_prefix: '',
  include_directories: lib_include,
  c_args: ['-DPHASED_LIBEXEC="@0@"'.format(libexec), '-fno-sanitize=all'],
  dependencies: [libm, cc.find_library('dl')],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map', '-fno-sanitize=all'],
  link_depends: [companion, 'plugin.map'],
  install: true,
  install_dir: slurm_dir,
)

configure_file(
  input: 'phased.conf.in',
  output: 'phased.conf',
  configuration: {'PLUGIN': slurm_dir / 'phased-spank.so'},
  install_dir: get_option('sysconfdir') / 'slurm/plugstack.conf.d',
)
install_data(
  'phased-socket.conf',
  rename: 'slurm.conf',
  install_dir: 'lib/systemd/system/phased.socket.d',
)
