sources = files(
  'listing.c',
  'loop.c',
  'plan.c',
  'scan.c',
  'walk.c',
)
uses = ['event']
needs = []
if host_machine.cpu_family() == 'x86_64'
  sources += files('x86/instruction.c')
  needs += cc.find_library('Zydis')
else
  sources += files('instruction-fallback.c')
endif
