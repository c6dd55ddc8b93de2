phasectl-history(1)

# NAME

phasectl-history - list past jobs

# SYNOPSIS

*phasectl history* [*--json*]

# DESCRIPTION

Lists the jobs that the daemon has stored for the caller, or for root everybody's,
and the Slurm jobs whose folders are in the current one. The oldest comes first.
All tasks of a Slurm job are one row. Each command that takes a _LOG_ also takes
the name in the first column, or *last*.

# OPTIONS

*--json*
	Print one object whose *jobs* have these keys, null where they are not known:

	*job_id*, *host*, *pid* and *command*; *program* and *ranks* of the process
	that leads; *slurm_job*, *slurm_step*, and the *script* by its job's name.

	*realtime_ns* of its start, *elapsed_ns*, and *whole_ns*, which it took or
	would at most have taken to finish.

	*iterations* that were seen, their *period_ns*, and the program's own *done*
	and *total*. *strayed* is the share by which the later steps took longer
	than the first quarter foretold.

	*verdict*, and the name of the *finding* behind it.

	*end* (the reason), *exit_code* and *signal*.

	From the daemon *uid*, *bytes*, *running*, and in *parts* the id of each log;
	otherwise its *folder*.

# SEE ALSO

*phasectl*(1), *phasectl-report*(1), *phased.conf*(5), *phased-slurm*(8)
