sources = files(
  'components.c',
  'forest.c',
  'graph.c',
  'induction.c',
  'listing.c',
  'loop.c',
  'plan.c',
  'product.c',
  'reading.c',
  'scan.c',
  'slice.c',
  'term.c',
  'trips.c',
  'walk.c',
)
uses = ['event']
needs = []
if host_machine.cpu_family() == 'x86_64'
  sources += files(
    'x86/cursor.c',
    'x86/effect.c',
    'x86/epilogue.c',
    'x86/instruction.c',
    'x86/transfer.c',
  )
  needs += cc.find_library('Zydis')
else
  sources += files(
    'arm64/a64.c',
    'arm64/access.c',
    'arm64/effect.c',
    'arm64/frame.c',
    'arm64/instruction.c',
    'arm64/integer.c',
    'arm64/vector.c',
  )
endif
