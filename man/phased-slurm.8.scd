phased-slurm(8)

# NAME

phased-slurm - follow Slurm jobs with phased

# SYNOPSIS

*sbatch* | *srun* | *salloc* [*--phased*[=off]] [*--phased-signal*=_SIG_[@_TIME_]] ...

# DESCRIPTION

A SPANK plugin that has *phased*(8) attach each task of a job. Each node writes
its log into the folder _phased-JOBID_ beside the job's output, and that output
ends with a summary. A job that will not finish within its time limit is told so
there, and in its comment. No task waits for the daemon, or fails with it.

# OPTIONS

*--phased*[=off]
	Follow the job, with all steps of a batch script; or leave this job or step
	alone.

*--phased-signal*=_SIG_[@_TIME_]
	Also send the signal once, at the last end of a step that leaves _TIME_
	before the limit, unless the job will finish in time. _TIME_ is 60 seconds,
	or as in *300*, *5min* or *1:30:00*.

# CONFIGURATION

In _plugstack.conf_, after the plugin's path:

*default=on*
	Follow every job that does not say *--phased=off*.

*socket=*_PATH_
	The daemon's socket, if it is not _/run/phased/phased.sock_.

# SEE ALSO

*phasectl-report*(1), *phasectl-eta*(1), *spank*(8), and _slurm.md_ in the manual
of phased.
