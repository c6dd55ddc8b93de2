sources = files(
  'answers.c',
  'coder.c',
  'entry.c',
  'image.c',
  'playback.c',
  'recorder.c',
  'tape.c',
)
uses = ['engine']
needs = [dependency('libzstd')]
