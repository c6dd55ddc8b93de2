sources = files(
  'array.c',
  'buffer.c',
  'debuglink.c',
  'error.c',
  'fd.c',
  'format.c',
  'map.c',
  'parse.c',
  'radix.c',
  'text.c',
)
uses = ['compat']
needs = [libm]
