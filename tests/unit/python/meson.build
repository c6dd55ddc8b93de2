# tests/system/test_python*.py drive these.
executable('probe', 'probe.c', dependencies: core)
executable('image', 'image.c', '../../fuzz/python-image.c', dependencies: core)
