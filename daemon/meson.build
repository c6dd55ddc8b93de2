config_path = get_option('prefix') / get_option('sysconfdir') / 'phased.conf'

# Introspection serves the very files that are installed.
interfaces = configuration_data()
foreach macro, name : {'MANAGER': 'io.phased.Manager', 'SERVICE': 'org.varlink.service'}
  text = import('fs').read('../conf' / name + '.varlink')
  interfaces.set_quoted(macro + '_INTERFACE_TEXT', text.replace('\n', '\\n'))
endforeach
configure_file(output: 'interfaces.h', configuration: interfaces)

daemon_arguments = ['-DPHASED_CONFIG="@0@"'.format(config_path)]
daemon_dependencies = [
  core,
  libsystemd,
  dependency('inih'),
  dependency('libcap'),
  dependency('libseccomp'),
]

broker = declare_dependency(
  link_with: static_library(
    'broker',
    'access.c',
    'borrow.c',
    'config.c',
    'connection.c',
    'gate.c',
    'identity.c',
    'job.c',
    'line.c',
    'listener.c',
    'log.c',
    'manager.c',
    'method.c',
    'packet.c',
    'relay.c',
    'service.c',
    'store.c',
    'stream.c',
    'worker/sandbox.c',
    'worker/worker.c',
    c_args: daemon_arguments,
    dependencies: daemon_dependencies,
  ),
  compile_args: daemon_arguments,
  include_directories: '.',
  dependencies: daemon_dependencies,
)

phased = executable(
  'phased',
  'main.c',
  dependencies: broker,
  install: true,
  install_dir: get_option('sbindir'),
)
