sources += files(
  'build.c',
  'bytecode.c',
  'code.c',
  'count-for.c',
  'count-while.c',
  'count.c',
  'dict.c',
  'heap.c',
  'held.c',
  'interpreter.c',
  'layout.c',
  'lines.c',
  'loops.c',
  'progress.c',
  'python.c',
  'search.c',
  'thread.c',
  'value.c',
  'weave.c',
)
foreach version : ['3.9', '3.10', '3.11', '3.12', '3.13', '3.13t', '3.14', '3.14t', '3.15']
  sources += files('versions' / version + '.c')
endforeach
