phasectl-memory(1)

# NAME

phasectl-memory - show what each phase touches, and which memory is cold

# SYNOPSIS

*phasectl memory* [*--json*] (_PID_ | _LOG_)

# DESCRIPTION

Lists a process's resident memory as ranges that are hot, periodic or cold, and
under each range the phases that use it. _memory.md_ in the manual of phased
says how far that can be trusted. _LOG_ may be *-* for standard input.

A range has its resident size, temperature, page size, NUMA nodes and name. A
phase under it has its share of all sampled addresses, whether it reads or
writes, the span that it covers, the bytes that it moves in a step, and its
reuse: those bytes over the span.

# OPTIONS

*--json*
	Print one object with *index*, *addresses*, *resident_bytes* and *regions*,
	as in the *memory* event. Each use also has its phase's *label*.

# EXIT STATUS

1 if the process has no loop, or no survey of its memory yet.

# SEE ALSO

*phasectl*(1), *phasectl-report*(1)
