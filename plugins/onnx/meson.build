if not get_option('onnx')
  subdir_done()
endif

# phasectl finds the copies while it runs from the build tree.
foreach module : [
  '__main__',
  'builder',
  'calibration',
  'channels',
  'commands',
  'costs',
  'display',
  'drafts',
  'failure',
  'machine',
  'network',
  'pruning',
  'runtime',
  'work',
]
  import('fs').copyfile(module + '.py', install: true, install_dir: get_option('libexecdir') / 'phased-onnx')
endforeach
