phasectl-attach(1)

# NAME

phasectl-attach - have the daemon follow a running process

# SYNOPSIS

*phasectl attach* [_OPTIONS_] (_PID_ | _CGROUP_)

# DESCRIPTION

Starts a job that follows _PID_ with its threads and descendants, present and
future, and returns once it is being sampled. The job lasts until its last process
exits or it is detached. The process is never stopped.

A _CGROUP_ is a path with a slash: its folder, or its place under _/sys/fs/cgroup_.
Each process that is now in it or beneath it, and whose parent is not, becomes a
job. For those that start later, see the rules of *phased.conf*(5).

The caller must be able to debug the process: it has their user and group, is
dumpable and holds no further capabilities, or it is in a container of theirs.
Root may attach to any.

# OPTIONS

*--container*
	Do the same for the pid namespace of _PID_, so that commands which were
	started in a container from outside are followed too.

*--json*
	Print each job as a line with an object with *job_id*, *pid*, *uid*, *owner_uid* (who
	attached) and *worker_pid*.

The job options of *phasectl-run*(1) apply. The default and the highest budget are
those of *phased.conf*(5).

# SEE ALSO

*phasectl*(1), *phasectl-detach*(1), *phasectl-watch*(1), *phased*(8)
