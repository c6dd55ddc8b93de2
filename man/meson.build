scdoc = find_program('scdoc', native: true, required: false)

pages = ['phasectl.1', 'phased.8', 'phased.conf.5', 'libphased.3']
foreach command : [
  'analyze', 'attach', 'calibrate', 'detach', 'diff', 'doctor', 'eta', 'explain', 'export', 'history',
  'list', 'model', 'memory', 'report', 'run', 'skeleton', 'stacks', 'status', 'top', 'tune', 'wait',
  'offload', 'watch',
]
  pages += 'phasectl-@0@.1'.format(command)
endforeach

if is_variable('companion')
  pages += 'phased-slurm.8'
endif

foreach page : scdoc.found() ? pages : []
  custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach
