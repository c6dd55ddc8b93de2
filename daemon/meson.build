config_path = get_option('prefix') / get_option('sysconfdir') / 'phased.conf'

# Introspection serves the very files that are installed.
interfaces = configuration_data()
foreach macro, name : {'MANAGER': 'io.phased.Manager', 'SERVICE': 'org.varlink.service'}
  text = import('fs').read('../conf' / name + '.varlink')
  interfaces.set_quoted(macro + '_INTERFACE_TEXT', text.replace('\n', '\\n'))
endforeach
configure_file(output: 'interfaces.h', configuration: interfaces)

daemon_arguments = [
  '-DPHASED_CONFIG="@0@"'.format(config_path),
  '-DPHASED_LIBEXEC="@0@"'.format(get_option('prefix') / get_option('libexecdir')),
]

# The privileged broker leaves out every layer that reads a target's files or code.
daemon_dependencies = [layer['kernel'], layer['client'], libsystemd, dependency('inih')]

broker = declare_dependency(
  link_with: static_library(
    'broker',
    'access.c',
    'borrow.c',
    'config.c',
    'connection.c',
    'gate.c',
    'history.c',
    'identity.c',
    'job.c',
    'keeper.c',
    'line.c',
    'listener.c',
    'log.c',
    'manager.c',
    'method.c',
    'packet.c',
    'program.c',
    'relay.c',
    'rules.c',
    'service.c',
    'state.c',
    'store.c',
    'stream.c',
    'upkeep.c',
    c_args: daemon_arguments,
    dependencies: daemon_dependencies,
  ),
  compile_args: daemon_arguments,
  include_directories: '.',
  dependencies: daemon_dependencies,
)

confinement = [dependency('libcap'), dependency('libseccomp')]

keeper = executable(
  'phased-history',
  'confine.c',
  'history/main.c',
  'log.c',
  'packet.c',
  dependencies: [layer['insight'], layer['log'], confinement],
  install: true,
  install_dir: get_option('libexecdir'),
)

worker = executable(
  'phased-worker',
  'confine.c',
  'identity.c',
  'log.c',
  'packet.c',
  'worker/jail.c',
  'worker/main.c',
  'worker/sandbox.c',
  dependencies: [layer['session'], confinement],
  install: true,
  install_dir: get_option('libexecdir'),
)

phased = executable(
  'phased',
  'main.c',
  dependencies: broker,
  link_depends: [keeper, worker],
  install: true,
  install_dir: get_option('sbindir'),
)
