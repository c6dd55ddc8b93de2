phasectl-doctor(1)

# NAME

phasectl-doctor - say which of phased's sources work on this machine

# SYNOPSIS

*phasectl doctor* [*--json*]

# DESCRIPTION

Tries each source with the caller's privileges, on itself or on a child of its
own, and gives a remedy for each that does not work. The daemon has other
privileges: to see what it gets, run this as root.

*clock*, *cycles*, *branch*, *branch-stacks*
	Samples arrive from a short loop.

*counters*
	Cycles and instructions are read with the samples.

*decode*, *pebs*, *ibs*
	Samples give addresses in the array that the loop updates.

*markers*
	A hardware breakpoint sees every call of a function.

*bpf*, *accounting*
	A job on a child process gets its samples through BPF, and can split
	its time by cause.

*prefetch*, *hugepages*
	The advice behind *--apply* is accepted for another process.

*daemon*
	The daemon answers at its socket.

Where a setting of the machine is in the way, it ends with one line to send to an
administrator.

It also says which hardware paths phased's own tests have run on an emulated PMU,
which on recordings only, and which on neither. None has run on a physical PMU.

# OPTIONS

*--json*
	Print one object with *usable*, *sources* and *checks*. *sources* has the
	*code*, *memory* and *reason* that *phasectl run* would get by itself, or is
	null. Each check has *name*, *works* and *detail*; *remedy* if it failed; and
	for a hardware path *tested_on*: *pmu* (an emulated one), *recordings* or
	*neither*. *request* is the line for an administrator, if there is one.

*-h*, *--help*
	Show the usage.

# EXIT STATUS

*0*
	The caller can sample, alone or through the daemon.

*2*
	Wrong usage.

*3*
	The caller can do neither.

# SEE ALSO

*phasectl*(1), *phased*(8), and _hardware.md_ in the manual of phased.
