# The programs know the registers of x86-64 only. Elsewhere, perf rings do all the work.
bpf_option = get_option('bpf').require(
  host_machine.cpu_family() == 'x86_64',
  error_message: 'the BPF sampler is written for x86-64',
)
libbpf = dependency('libbpf', version: '>= 1.1', required: bpf_option)
clang = find_program('clang', required: bpf_option, native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: bpf_option, native: true)
have_bpf = libbpf.found() and clang.found() and bpftool.found()

bpf_headers = declare_dependency(include_directories: '.')

if have_bpf
  bpf_object = custom_target(
    input: 'job.bpf.c',
    output: 'job.bpf.o',
    depfile: 'job.bpf.d',
    command: [
      clang, '-target', 'bpf', '-D__TARGET_ARCH_x86', '-O2', '-g', '-Wall',
      get_option('werror') ? ['-Werror'] : [],
      '-ffile-prefix-map=' + meson.project_source_root() + '=.',
      '-idirafter', '/usr/include/x86_64-linux-gnu',
      '-idirafter', libbpf.get_variable('includedir'),
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  # Linking drops the DWARF, which would otherwise be most of the skeleton.
  bpf_linked = custom_target(
    input: bpf_object,
    output: 'job.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  bpf_skeleton = custom_target(
    input: bpf_linked,
    output: 'job.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'job_bpf'],
    capture: true,
  )
endif
