# systemd searches these under /usr and /usr/local alike.
unit_dir = 'lib/systemd/system'
sysusers_dir = 'lib/sysusers.d'

configure_file(
  input: 'phased.service.in',
  output: 'phased.service',
  configuration: {
    'PHASED': get_option('prefix') / get_option('sbindir') / 'phased',
    'CAPABILITIES': ' '.join(
      'CAP_SYS_ADMIN',
      'CAP_SYS_PTRACE',
      'CAP_DAC_READ_SEARCH',
      'CAP_DAC_OVERRIDE',
      'CAP_SETUID',
      'CAP_SETGID',
      'CAP_SYS_CHROOT',
      'CAP_KILL',
      'CAP_SYS_NICE',
    ),
  },
  install_dir: unit_dir,
)
configure_file(
  input: 'phased-metrics.service.in',
  output: 'phased-metrics.service',
  configuration: {'PHASECTL': get_option('prefix') / get_option('bindir') / 'phasectl'},
  install_dir: unit_dir,
)
install_data('phased.socket', 'phased-metrics.timer', install_dir: unit_dir)
install_data('phased.sysusers', rename: 'phased.conf', install_dir: sysusers_dir)
install_data('phased.conf', install_dir: get_option('sysconfdir'))
install_data('io.phased.Manager.varlink', install_dir: get_option('datadir') / 'phased')
