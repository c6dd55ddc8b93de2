# tests/system/test_python.py drives it.
executable('probe', 'probe.c', dependencies: core)
