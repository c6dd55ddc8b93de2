phasectl-wait(1)

# NAME

phasectl-wait - wait for a loop, a number of steps or a hang

# SYNOPSIS

*phasectl wait* [_OPTIONS_] (*--stalled* | *--iterations* _N_ | *--loop*) (_PID_ | _LOG_)

# DESCRIPTION

Waits until any process of an attached job, or of a growing log, meets the
condition, and prints one line about it. *--iterations* and *--loop* return at once if they already hold.

# OPTIONS

*--stalled*
	The job hangs: none of its processes has made progress for 10 seconds,
	twenty steps, and twice the longest earlier pause. Its stacks are printed
	too. See HANGS.

*--for* _DURATION_
	With *--stalled*, the span without progress, in place of those three.

*--iterations* _N_
	The main loop has made _N_ steps since the job was attached.

*--loop*
	A main loop has been found.

*--timeout* _DURATION_
	Give up after this long, such as 90s or 2h.

*--json*
	Print one object with *met*, *outcome* (*met*, *ended* or *timeout*) and
	*text*. If the condition is met, it also has the process's *pid* and
	*iterations*, and for a hang *stacks* as in *phasectl-stacks*(1).

*-h*, *--help*
	Print a short help.

# HANGS

A first checkpoint, evaluation or sleep raises a *stall* event within seconds, but
is no hang. Progress is any of these:

- a step, a new process or a new thread;
- reading or writing, by any thread;
- computing, unless the samples show it to stay on one spot or within one step;
- waking up, waiting for a core or a disk, or a wait that has a time limit. This
  counts for the thread that makes the steps, and for threads and processes that
  began during the pause.

So a deadlock, an endless step and a stopped process are hangs. A job that polls
for ever, or that a monitor keeps writing for, cannot be told from one that waits
by design, and is never reported. Where Yama hides whether a wait has a time
limit, *wait* says so and reports a hang only with *--for*.

A job that has made no steps since the attach hangs only if it spins, or waits
for a lock, a file, a socket or another of its processes. One that waits for a
terminal, a connection or a pipe from outside does not.

# EXIT STATUS

0 if the condition is met, 3 if the job ends or the time runs out first, 1 on
failure or if the daemon stops, 2 for a wrong command line.

# EXAMPLE

```
./solver & pid=$!
phasectl attach $pid
phasectl wait --stalled $pid && kill $pid
```

# SEE ALSO

*phasectl*(1), *phasectl-attach*(1), *phasectl-stacks*(1)
