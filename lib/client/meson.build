sources = files(
  'client.c',
  'protocol.c',
)
uses = ['event']
needs = []
