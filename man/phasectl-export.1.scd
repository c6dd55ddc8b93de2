phasectl-export(1)

# NAME

phasectl-export - write runs for other tools

# SYNOPSIS

*phasectl export* *--format* _FORMAT_ [_PID_ | _LOG_]...

# DESCRIPTION

Writes to standard output. Without an argument, *prometheus* covers all of the
daemon's jobs that the caller may see.

# OPTIONS

*-f*, *--format* *trace*
	Chrome trace JSON, for Perfetto: a track for phases and for each loop.

*-f*, *--format* *folded*
	Folded stacks, for flame graphs: each path of calls with its microseconds.

*-f*, *--format* *csv*
	A row for each iteration event, of every loop.

*-f*, *--format* *events*
	The events, as one plain log: a stored job, for another tool or machine.

*-f*, *--format* *prometheus*
	The text format that node\_exporter's textfile collector reads, with each
	job's progress and time left. _phased-metrics.timer_ writes it for all of a
	node's jobs.

*--loop* _ID_
	Write only this loop's steps, and only its process.
	*phasectl explain --loops* lists the ids.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure, 2 for a wrong command line.

# EXAMPLE

```
phasectl export -f prometheus > phased.tmp && mv phased.tmp phased.prom
```

# SEE ALSO

*phasectl*(1), *phasectl-report*(1)
