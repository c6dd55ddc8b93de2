phasectl-eta(1)

# NAME

phasectl-eta - forecast a job's time to finish

# SYNOPSIS

*phasectl eta* [_OPTIONS_] (_PID_ | _LOG_)

*phasectl eta* [*--json*] *--like* _COMMAND_...

# DESCRIPTION

Says which step a job is on, and forecasts the time of the steps that remain with
a 90% interval, from an attached job or from a log that may still be growing. The
step and the total are the program's own, where they can be read.

It allows for the pauses of the level around the loop, periodic slow steps,
warm-up, drift and correlated noise, and leaves out time in which the job was
stopped or frozen. Times count from the end of the latest step. A time is "at most"
where the total is a limit or steps before a late attach are uncounted, and "at
least" until the level around the loop has come round once.

# OPTIONS

*--total* _N_
	The steps of the whole job. The default is the *--total* that was given to
	*run* or *attach*, or else the program's own.

*--done* _N_
	All steps so far, including those that phased saw. The default is the
	program's own count, or else the steps since the attach.

*--deadline* _TIME_
	Say how many more steps fit into this time: seconds, or as in *90m*,
	*2h30m*, *10:30* (minutes and seconds) or *1-12:00:00*. It needs no total.
	What *squeue* prints for *%L* or *%e* serves as it is, also *UNLIMITED*.
	The default is the time until *SLURM_JOB_END_TIME*, from the job's
	environment or else from that of *phasectl*.

*--like* _COMMAND_...
	Propose a *--time* for Slurm from the longest of the last five past jobs that
	ran this command with these arguments, or were submitted as this script. For
	a job that was cut short, its forecast counts. All further words are the
	command. The JSON has *slurm_time*, *whole_ns* and those *jobs*.

*--loop* _ID_
	Count the steps of this loop. *phasectl explain --loops* lists the ids.

*--json*
	Print one object, with these keys:

	*pid*, *loop* and *state* (*running*, *stopped*, *frozen* or *ended*).

	*done*, *total* and *total_is_limit*. *seen* counts the steps that phased
	saw, and *attached_late* is true if *done* lacks earlier ones.

	*remaining_ns*, *low_ns*, *high_ns* and *slurm_time*, which are null without
	a total. *at_most* and *at_least* say whether they are bounds.

	*iteration_ns*, the mean step after *warmup* steps. *slow_every* is the period
	of slow steps, and a pause of *pause_ns* follows every *pause_every* steps;
	each may be null.

	With a deadline, *deadline_ns*, *steps_fit*, *steps_fit_low*, *steps_fit_high*
	and *verdict*: *in_time*, *too_late*, *close*, *unknown*, or null without a total.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

*0*
	A forecast was printed.

*1*
	There is no loop, there are fewer than four steps, the job is stalled or has
	left its loop, or more steps are done than the total.

*2*
	Wrong usage, or neither a total nor a deadline is known.

# EXAMPLES

```
phasectl eta 4711
phasectl eta --total 50000 pilot.jsonl
phasectl eta --deadline "$(squeue -h -j $SLURM_JOB_ID -o %L)" 4711
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), and _forecast.md_ in the manual of phased.
