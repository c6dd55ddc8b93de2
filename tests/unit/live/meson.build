unit_tests += {
  'live-drm': {'sources': files('test-drm.c')},
  'live-parts': {'sources': files('test-parts.c')},
  'live-markers': {'sources': files('rig.c', 'test-markers.c')},
  'live-probation': {'sources': files('rig.c', 'test-probation.c')},
  'live-samples': {'sources': files('rig.c', 'test-samples.c')},
  'live-tree': {'sources': files('rig.c', 'test-tree.c')},
}
