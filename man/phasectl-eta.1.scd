phasectl-eta(1)

# NAME

phasectl-eta - forecast a job's time to finish

# SYNOPSIS

*phasectl eta* [_OPTIONS_] (_PID_ | _LOG_)

# DESCRIPTION

Forecasts the time of the steps that remain, with a 90% interval, from an
attached job or from a log that may still be growing. It allows for periodic slow
steps, warm-up, drift and correlated noise. Times count from the end of the
latest step.

# OPTIONS

*--total* _N_
	The steps of the whole job. The default is the *--total* that was given to
	*run* or *attach*.

*--done* _N_
	All steps so far, by the program's own count, including those that phased
	saw. Without it, steps from before a late attach are not counted.

*--deadline* _TIME_
	Say how many more steps fit into this time: seconds, or as in *90m*,
	*2h30m*, *10:30* (minutes and seconds) or *1-12:00:00*. It needs no total.
	What *squeue* prints for *%L* or *%e* serves as it is, also *UNLIMITED*.

*--json*
	Print one object. *remaining_ns*, *low_ns*, *high_ns*, *total* and
	*slurm_time* are null without a total. *done* counts the steps so far, and
	*seen* those that the log holds; *attached_late* is true if earlier ones are
	missing. *iteration_ns* is the mean step after *warmup* steps, *slow_every*
	the period of slow steps or null, and *pid* the process. A deadline adds
	*deadline_ns*, *steps_fit*, *steps_fit_low* and *steps_fit_high*.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

*0*
	A forecast was printed.

*1*
	There is no loop, there are fewer than four steps, the job is stalled, or
	more steps are done than the total.

*2*
	Wrong usage, or neither a total nor a deadline is known.

# EXAMPLES

```
phasectl eta --total 50000 pilot.jsonl
phasectl eta --deadline "$(squeue -h -j $SLURM_JOB_ID -o %L)" 4711
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), and _forecast.md_ in the manual of phased.
