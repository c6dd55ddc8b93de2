phasectl-diff(1)

# NAME

phasectl-diff - compare the step time of two runs

# SYNOPSIS

*phasectl diff* [_OPTIONS_] _A_ _B_

# DESCRIPTION

Gives the change in the mean step time from _A_ to _B_, without their warm-up,
with a 95% interval: in all, by user, kernel and waiting time, and by phase.
Each is a log or a PID.

The interval covers the noise within a run. If a log holds several runs of one
command, each run is one observation, and the noise between runs counts too.

A change is undecided where the machine may account for it: the slower run waited
longer for a core or lost time to a hypervisor, or single runs differ alike in all
phases. Steps of different loops are not compared.

A _LOG_ of *-* is standard input. An argument of digits alone is a _PID_, and
stands for the recent events that the daemon holds of that job. A broken line
of a log is named by its number and left out.

# OPTIONS

*--threshold* _PERCENT_
	_B_ is a regression if it is slower by more than this, and neither noise nor
	the machine accounts for it. The default is 5.

*--loop* _ID_
	Compare this loop of _A_ with the same one in _B_.
	*phasectl explain --loops* lists the ids.

*--json*
	Print one JSON object. Its *verdict* on _B_ is *same*, *slower*, *faster* or
	*undecided*, and *regression* is true where the exit status is 3. *machine*
	has the most of the change that *core_ns*, *runqueue_ns* and *steal_ns* may
	each account for.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 without a regression or if undecided, 3 with one, 1 on failure or for different
loops, 2 for a wrong command line.

# EXAMPLE

```
phasectl diff --threshold 3 main.jsonl branch.jsonl
```

# SEE ALSO

*phasectl*(1), *phasectl-report*(1), *phasectl-explain*(1)
