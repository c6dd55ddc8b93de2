phasectl-watch(1)

# NAME

phasectl-watch - follow jobs as they run

# SYNOPSIS

*phasectl watch* [*--json* [*--type* _TYPE_,...]] [_PID_]

# DESCRIPTION

Follows the job that holds _PID_ until it ends. Without _PID_ it follows every job
that the caller may see, also later ones, until it is interrupted.

Each live process has a status line: its step, the total and the time left where
those are known, its step time and hottest phase, or that it is still searching.
Above these scroll only exceptions:
findings, changes of the main loop, stalls, slowdowns, pressure, gaps and ends. In a file or
a pipe, a status line is printed when the state changes, and every 10 seconds.

If the daemon restarts, *watch* says so on standard error and reconnects.

# OPTIONS

*--json*
	Print every event, one object a line, as _events.md_ in the manual of phased
	describes. Each job begins with a replay of its state and recent events.

*--type* _TYPE_,...
	Print only these of *start*, *process*, *source*, *phase*, *loop*,
	*iteration*, *prediction*, *memory*, *calls*, *action*, *stall*, *slowdown*,
	*pressure*, *finding*, *stack*, *standstill*, *supply*, *footprint*, *gap*,
	*status*, *summary* and *end*. It may be repeated.

# EXIT STATUS

0 when the job has ended or was detached. 1 if there is no such job, its worker was
lost, or the daemon is gone for 5 seconds.

# EXAMPLE

```
phasectl watch --json 4711 > job.jsonl
```

# SEE ALSO

*phasectl*(1), *phasectl-attach*(1), *phasectl-top*(1), *phasectl-wait*(1)
