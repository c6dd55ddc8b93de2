sources += files(
  'build.c',
  'bytecode.c',
  'code.c',
  'heap.c',
  'interpreter.c',
  'layout.c',
  'lines.c',
  'loops.c',
  'python.c',
  'thread.c',
  'weave.c',
)
foreach version : ['3.9', '3.10', '3.11', '3.12', '3.13', '3.13t', '3.14', '3.14t', '3.15']
  sources += files('versions' / version + '.c')
endforeach
