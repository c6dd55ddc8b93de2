sources = files(
  'attr.c',
  'calibrate.c',
  'cgroup.c',
  'gpus.c',
  'handle.c',
  'namespace.c',
  'opener.c',
  'proc.c',
  'ring.c',
  'threads.c',
  'advice/advice.c',
  'advice/adviser.c',
  'advice/fetcher.c',
  'advice/headroom.c',
  'advice/quota.c',
  'advice/tier.c',
  'pmu/choose.c',
  'pmu/counters.c',
  'pmu/machine.c',
  'pmu/planner.c',
  'pmu/select.c',
)
uses = ['event', 'stats']
needs = [threads, bpf_headers, cc.find_library('pfm', has_headers: 'perfmon/pfmlib_perf_event.h')]
if have_bpf
  sources += [files('probes.c'), bpf_skeleton]
  needs += libbpf
else
  sources += files('probes-fallback.c')
endif
