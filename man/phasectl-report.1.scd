phasectl-report(1)

# NAME

phasectl-report - summarise a run, as text or a page

# SYNOPSIS

*phasectl report* [_OPTIONS_] (_PID_ | _LOG_)...

# DESCRIPTION

Prints a verdict, the progress, step time and memory, findings with their lines and
something to try, the causes of slow steps,
ranks, phases, memory regions, alerts, and how sure all that is. The logs of
several ranks or hosts are merged. Unrelated programs get a section each.

A _LOG_ of *-* is standard input. An argument of digits alone is a _PID_, and
stands for the recent events that the daemon holds of that job. A broken line
of a log is named by its number and left out.

# OPTIONS

*--html* _FILE_
	Also write one self-contained page, with flame graphs, a zoomable timeline
	and a folded step. For *-*, write only the page, to standard output. A _FILE_
	that is a log or a recording is refused.

*--loop* _ID_
	Describe only this loop. *phasectl explain --loops* lists the ids.

*--json*
	Print one JSON object, with the lines of the *verdict*. Each of its
	*programs* has *findings*, with the keys of that event, and *alerts*, of
	which *matters* marks those that summaries show. Each with a loop has *done*,
	*total*, *total_is_limit* and *remaining_ns* as in *phasectl-eta*(1), or null.
	Its *tree* has the rows of the step's call tree, each with *depth*, *label*,
	*share*, *file*, *line* and the frames in *where*. Its *actions* tell the
	*state*, *bytes* and *speedup* of each *action* of *--apply*. Its *work* has
	the *rounds*, *instructions*, *flops* and *bytes* of each phase in a step. Its
	*messages* has a group of *ranks* in each item, with the keys of that event
	for the *rank* that stands for them. Its *device* has the keys of that event,
	or is null.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure, 2 for a wrong command line.

# EXAMPLE

```
mpirun phasectl run -o rank%r.jsonl -- ./solver
phasectl report --html run.html rank*.jsonl
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), *phasectl-explain*(1), *phasectl-export*(1)
