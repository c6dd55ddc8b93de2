phasectl-top(1)

# NAME

phasectl-top - show all jobs on one screen

# SYNOPSIS

*phasectl top* [_OPTIONS_] [_PID_ | _LOG_]

# DESCRIPTION

Shows the daemon's jobs, one of them, or a log as it grows, and the next run's
when that takes its name. Each job has a row, and a note on what is most worth
knowing.

STEP is the median of the latest 32 steps, and LATEST draws them. TREND covers
the latest 240. WORK, WAIT (blocked, or spinning in OpenMP or MPI) and RUNQ
(waiting for a core) are shares of the leading thread's time. STEPS counts from
the attach. Where the program's own count or a total is known, a second line has
the progress, and ETA the time left as in *phasectl-eta*(1).

The up and down keys select a job, enter opens its ranks, threads and phases,
and *q* quits. If *NO_COLOR* is set and not empty, there are no colours.

# OPTIONS

*-1*, *--once*
	Print once, as happens when input or output is no terminal.

*-x*, *--expand*
	Open every job.

*--json*
	Print once, as one JSON object.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure, 2 for a wrong command line.

# EXAMPLE

```
phasectl run -o run.jsonl -- ./solver > solver.out &
phasectl top run.jsonl
```

# SEE ALSO

*phasectl*(1), *phasectl-attach*(1), *phasectl-watch*(1), *phasectl-eta*(1)
