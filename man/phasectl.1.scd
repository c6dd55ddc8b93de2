phasectl(1)

# NAME

phasectl - find the phases, iterations and memory use of a running program

# SYNOPSIS

*phasectl* [*--socket* _PATH_] [*--json*] _COMMAND_ [_ARGUMENTS_]

# DESCRIPTION

phased samples an unmodified process, finds each iteration of its outer loop,
classifies its phases and predicts the memory regions of the next iteration.
*phasectl* starts and stops that, shows what is found, and explains it.

Everything that phased finds is an event: one JSON object a line, from
*watch --json* or in the log of *run -o*. Where a command takes _PID_ or _LOG_,
the argument is the first of these that fits:

- The pid of an attached job, for the recent events that the daemon holds.
- A file, also compressed; a folder of logs; or *-* for standard input. A file
  whose name is a number is given as _./123_.
- A past job: *last*, a Slurm job's id, or 8 or more digits of a job's id.

# COMMANDS

Each has a page of its own, such as *phasectl-run*(1), and *--help*.

*attach*, *detach*
	Follow a running process and its descendants through *phased*(8), and stop.

*run*
	Start a command and follow it. Needs no daemon.

*analyze*
	Turn a recording into an event log.

*doctor*
	Say what works on this machine, and the remedy for what does not.

*list*, *status*, *watch*, *top*
	See jobs live.

*history*
	List past jobs.

*wait*
	Wait for a loop, a number of steps or a hang.

*stacks*
	Show where every thread is, and what it waits for.

*explain*, *report*, *diff*, *export*
	Say why a step was slow, sum a run up, compare two, or convert a log.

*memory*
	Show what each phase touches, and which memory is cold.

*eta*, *model*, *tune*
	Forecast the time to finish and the scaling, and find the fastest setting.

*calibrate*, *skeleton*
	Measure a machine, and write a program that predicts a job's step on any.

*offload*
	Say which phases would gain from a GPU.

# OPTIONS

*--socket* _PATH_
	The daemon's socket. It must come before the command.

*--json*
	Output for programs. It may also follow any command but *export*, which
	ignores it.

*--version*, *-h*, *--help*
	Print the version or the help.

# ENVIRONMENT

*PHASED_SOCKET*
	The daemon's socket, where *--socket* is not given. The default is
	_/run/phased/phased.sock_.

# EXIT STATUS

0 on success, 1 on failure, 2 for a mistake in the arguments, and 3 where the
command worked but its condition does not hold. *run* passes on the status of its
command.

# EXAMPLES

```
phasectl attach 4711
phasectl watch --json

phasectl run -o run.jsonl -- python3 train.py
phasectl explain run.jsonl
```

# SEE ALSO

*phased*(8), *phased.conf*(5), *libphased*(3), *perf*(1)
