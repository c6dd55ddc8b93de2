phasectl-analyze(1)

# NAME

phasectl-analyze - find the phases and iterations in a recording

# SYNOPSIS

*phasectl analyze* [_OPTIONS_] _RECORDING_

# DESCRIPTION

Runs the engine of phased on a recording. A _RECORDING_ of *-* is standard input.

One from *phasectl run --record* gives the events of that run again, on any
machine and without the program's files. One from *perf-record*(1) may be a file
or perf's pipe format, compressed or not.

A summary goes to standard error. The events go to _LOG_, or else to standard
output unless that is a terminal. The same recording always gives the same
events.

Memory addresses are recovered where perf's recording has the user registers of
this architecture, and the program's files are still at their paths with the same build ids.

# OPTIONS

*-o*, *--output* _LOG_
	Write the events to _LOG_; *-* is standard output. An existing file is kept
	as _LOG_*.old*, and a recording is refused.

*--json*
	Print the events, also to a terminal or beside _LOG_.

*--accesses*
	Only list the loads and stores that the hardware sampled for perf, with
	their addresses, weights and memory levels. With *--json*, one object a line.

*--all-samples*
	Analyse every sample of perf. Otherwise a steady loop's are thinned to the
	rate that a live job would ask for, but not below 500 Hz.

*--param* _NAME_=_VALUE_
	Note a parameter of the run, for *phasectl model*.

*--total* _N_
	The number of iterations that the run should have.

*-q*, *--quiet*
	Print no progress and no summary.

*-h*, *--help*
	Show the usage.

# ENVIRONMENT

*TMPDIR*
	Where a recording in perf's file format is copied when it comes through a
	pipe. The default is _/var/tmp_.

# EXIT STATUS

*0*
	The recording was read. A truncated one gives what it holds and a warning.

*1*
	It is corrupt or no recording, and the message gives the offset; or the
	log cannot be written.

*2*
	Wrong usage.

# EXAMPLE

```
phasectl run --record solver.rec -- ./solver
phasectl analyze -o run.log solver.rec

perf record -e cpu-clock -F 2000 -k monotonic -d --buildid-mmap \\
    --user-regs=ax,bx,cx,dx,si,di,bp,sp,ip,r8,r9,r10,r11,r12,r13,r14,r15 \\
    -- ./solver
phasectl analyze -o run.log perf.data
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), *perf-record*(1), and _recordings.md_ in the manual of phased.
