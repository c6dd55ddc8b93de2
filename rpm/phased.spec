# On RHEL and its rebuilds, some of the libraries come from CRB (PowerTools) and EPEL.
# BPF needs libbpf 1.1, which RHEL 8 lacks.
%if 0%{?rhel} == 8
%bcond_with bpf
%else
%bcond_without bpf
%endif
%bcond_with slurm
%bcond_with opencl

# The optional part is for the user's Python, which may be newer than the system's.
%undefine __brp_python_bytecompile

%global units %{_prefix}/lib/systemd/system

Name:           phased
Version:        1.0.0
Release:        1%{?dist}
Summary:        Phases, iterations and memory use of running programs
License:        MIT
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc, meson >= 1.0, scdoc, binutils-devel, libpfm-devel
BuildRequires:  pkgconfig(inih), pkgconfig(jansson), pkgconfig(libarchive), pkgconfig(libcap)
BuildRequires:  pkgconfig(libdw), pkgconfig(libelf), pkgconfig(libseccomp), pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libzstd), pkgconfig(ncursesw), pkgconfig(zlib)
%ifarch x86_64
BuildRequires:  zydis-devel >= 4
%if %{with bpf}
BuildRequires:  bpftool, clang, pkgconfig(libbpf) >= 1.1
%endif
%endif
%if %{with slurm}
BuildRequires:  slurm-devel
%endif
%if %{with opencl}
BuildRequires:  pkgconfig(OpenCL)
%endif
Requires(post): systemd

%description
phased samples an unmodified process and tells, as it happens, which phase of
code it is in, when each iteration of its outer loop ends, and which memory
regions the next iteration will touch. Members of the group "phased" may use
the daemon.

%package devel
Summary:        Header of libphased
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
For programs that read phased's events, or pick among variants by them.

%package onnx
Summary:        Predicts the latency of ONNX networks with phasectl
BuildArch:      noarch
Requires:       %{name} = %{version}-%{release}

%description onnx
Adds --network to phasectl model and calibrate. It runs in the user's own
python3, which needs onnx and onnxruntime.

%if %{with opencl}
%package opencl
Summary:        Measures OpenCL devices for phasectl
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description opencl
Lets phasectl calibrate measure OpenCL devices, and adds offload --train.
%endif

%if %{with slurm}
%package slurm
Summary:        Follows Slurm jobs with phased
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description slurm
A SPANK plugin that adds --phased to sbatch and srun.
%endif

%prep
%setup -q

%build
%{?set_build_flags}
meson setup out --prefix=%{_prefix} --libdir=%{_libdir} --libexecdir=%{_libexecdir} \
    --sysconfdir=%{_sysconfdir} -Dtests=false \
    -Dbpf=%{?with_bpf:auto}%{!?with_bpf:disabled} \
    -Dpatterns=disabled \
    -Dopencl=%{?with_opencl:enabled}%{!?with_opencl:disabled} \
    -Dslurm=%{?with_slurm:enabled}%{!?with_slurm:disabled}
ninja -C out

%install
meson install -C out --no-rebuild --destdir %{buildroot}
mv %{buildroot}%{_datadir}/zsh/vendor-completions %{buildroot}%{_datadir}/zsh/site-functions
%if %{without slurm}
rm -f %{buildroot}%{_mandir}/man8/phased-slurm.8
%endif

%post
systemd-sysusers phased.conf
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now phased.socket phased.service phased-metrics.timer
fi

%postun
if [ "$1" != 0 ] && [ -d /run/systemd/system ]; then systemctl try-restart phased.service; fi

%files
%config(noreplace) %{_sysconfdir}/phased.conf
%{_bindir}/phasectl
%{_sbindir}/phased
%{_libexecdir}/phased-history
%{_libexecdir}/phased-worker
%{_libdir}/libphased.so.*
%{units}/phased.service
%{units}/phased.socket
%{units}/phased-metrics.*
%{_prefix}/lib/sysusers.d/phased.conf
%{_datadir}/bash-completion/completions/phasectl
%{_datadir}/zsh/site-functions/_phasectl
%{_datadir}/phased
%doc %{_datadir}/doc/phased
%{_mandir}/man1/*
%{_mandir}/man5/*
%{_mandir}/man8/phased.8*

%files devel
%{_includedir}/phased.h
%{_libdir}/libphased.so
%{_libdir}/pkgconfig/libphased.pc
%{_mandir}/man3/*

%files onnx
%{_libexecdir}/phased-onnx

%if %{with opencl}
%files opencl
%{_libexecdir}/phased-opencl
%endif

%if %{with slurm}
%files slurm
%config(noreplace) %{_sysconfdir}/slurm/plugstack.conf.d/phased.conf
%{_libdir}/phased
%{_libexecdir}/phased-slurm
%{units}/phased.socket.d
%{_mandir}/man8/phased-slurm.8*
%endif
