phasectl-stacks(1)

# NAME

phasectl-stacks - show where every thread of a job is

# SYNOPSIS

*phasectl stacks* [*--json*] (_PID_ | _LOG_...)

# DESCRIPTION

Prints the native and Python frames of every thread of a process and its
descendants, without stopping any. Equal stacks are merged and name their ranks,
and the odd one out comes first. A blocked thread says what it waits for. A stack
that cannot be unwound is shown as far as it goes, with the reason.

The process need not be attached. Without a daemon, *stacks* needs the right to
sample it, as *phasectl-run*(1) does.

A _LOG_ holds the stacks of the job's latest stall; *-* is standard input. The
logs of several ranks are merged.

# OPTIONS

*--json*
	Print one object with *elapsed_ns*, the job's age at the time, and
	*stacks*. Each has *name*, *text*, *state*, *waits_for*, *path*, *timed*,
	*where*, *reason* and *threads*. A thread has *pid*, *tid*, *name*, *rank*,
	*host* and *holder*.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure or if a log holds no stacks, 2 for a wrong command line.

# SEE ALSO

*phasectl*(1), *phasectl-wait*(1), *phasectl-report*(1)
