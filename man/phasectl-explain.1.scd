phasectl-explain(1)

# NAME

phasectl-explain - say why a step was slow

# SYNOPSIS

*phasectl explain* [_OPTIONS_] (_PID_ | _LOG_) [_INDEX_]

# DESCRIPTION

Compares step _INDEX_, or the slowest steps, with a typical step. The difference
goes to an extra phase, more work in a phase, waiting for a core, throttling,
page faults, I/O, a lagging rank or thread, a device, or other blocking. Slow
steps that the program brings about time and again are called routine.

Waiting, faults and I/O are measured. The phase is estimated from samples.

A _LOG_ of *-* is standard input. An argument of digits alone is a _PID_, and
stands for the recent events that the daemon holds of that job. A broken line
of a log is named by its number and left out.

# OPTIONS

*-n*, *--top* _N_
	List _N_ steps; the default is 8. At most two of them are routine.

*--all*
	List every slow step.

*--rank* _N_, *--pid* _PID_
	Look at this process, not the one that spent longest in a loop.

*--loop* _ID_
	Look at this loop, not the main one. Only loops that were main at some time,
	and the levels that only repeat them, have steps.

*--loops*
	Show the nest of loops instead: each one's id, rounds and place in the
	source, and why it is the main loop or is not. With *--json*, each of
	*loops* has *loop*, *parent*, *depth*, *main*, *code*, *where*, *rounds*,
	*iterations* (those with events), *period_ns*, *confidence*, *verdict*,
	*lost*, *done*, *total*, *total_is_limit* and *remaining_ns*.

*--json*
	Print one JSON object.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure or without steps, 2 for a wrong command line.

# EXAMPLE

```
phasectl explain run.jsonl 140
phasectl explain --loops 4711
```

# SEE ALSO

*phasectl*(1), *phasectl-report*(1), *phasectl-diff*(1)
