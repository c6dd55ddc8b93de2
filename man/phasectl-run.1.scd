phasectl-run(1)

# NAME

phasectl-run - start a command and follow its phases, steps and memory

# SYNOPSIS

*phasectl run* [_OPTIONS_] [*-o* _LOG_] *--* _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Follows _COMMAND_ and its descendants from before it executes, and returns when
_COMMAND_ does. Descendants that live on are let go. A short summary goes to
standard error.

No daemon is needed. Where the kernel denies the caller *perf_event_open*(2),
*run* asks *phased*(8) to sample.

The command keeps its streams, terminal, process group, limits, signal mask and
ignored signals. A signal reaches it once, whether it was sent to *phasectl*, to
the process group or by the terminal. To tell these apart, *run* keeps an idle
child named _signal-witness_. SIGKILL and SIGSTOP cannot be passed on. If
*phasectl* is killed or the disk fills, the command runs on and the log stays
readable.

# OPTIONS

*-o*, *--output* _LOG_
	Write the events there as they happen, or with *-* to standard output.
	*%h* stands for the host, *%p* for the command's pid, *%r* for the rank
	that Slurm, MPI or torchrun has set (else 0), and *%%* for a percent sign.
	An existing file is kept as _LOG_*.old*, once the command has started. A
	recording, or a file that another *run* is writing, is refused.

	A pipe whose reader is slow never holds up the command or its watching.
	Lines queue for the reader, and past 16 MiB a *gap* event stands for them.
	What is unread at the end stays with a background process until it is read
	or the pipe is closed, unless a signal told *run* to end.

*--record* _FILE_
	Keep all that the analysis was given, so that *phasectl-analyze*(1) can
	repeat it elsewhere; attach it to a bug report. It is named and protected
	like _LOG_, and needs the right to sample without the daemon.
	_recordings.md_ in the manual says what it reveals.

*-q*, *--quiet*
	Print no summary.

*--json*
	Print the summary as one object, with *pid*, *name*, *elapsed_ns*,
	*iterations*, *period_ns*, *method*, *phases*, *hit_rate*,
	*predicted_bytes*, *stalls*, *findings*, *sources*, *overhead*, *lost*, *log*, *done*,
	*total*, *total_is_limit* and *remaining_ns*, which is null. It goes to standard error too. It describes the first program of
	*phasectl-report*(1), whose *median_ns* is *period_ns*.

*-h*, *--help*
	Print a short help.

# JOB OPTIONS

These also apply to *phasectl-attach*(1) and, but for *--param*, to
*phasectl-tune*(1).

*--budget* _PERCENT_
	The most that watching may cost, as a share of the job's CPU time: 0.01% to
	50%. The default is 1%.

*--marker* _SYMBOL_
	A function that is entered once a step. In Python it may be qualified, as
	_Trainer.step_ or _train.Trainer.step_, or be a line, as _train.py:42_.

*--no-markers*
	Set no hardware breakpoints. This excludes *--marker*.

*--apply* _LIST_
	Act on predictions: *prefetch*, *hugepages* or *demote*, or several with commas.

*--param* _NAME_=_VALUE_
	Label the run for *phasectl-model*(1). Up to 16 may be given. A value is a
	name, or a number such as *1,000*, *1e3*, *1k*, *256M* or *4GiB*; *k* is
	1000 and *Ki* 1024.

*--total* _N_
	The steps that the job will take, for *phasectl-eta*(1) and the other views.
	It overrides the total that is read from the program.

*--events* _LIST_
	Up to 8 hardware or software events to count in each step and phase, with
	commas and as libpfm4 names them, or *none*.

*--code* *branch*|*cycles*|*clock*|*auto*
	The source of code samples. *auto*, the default, takes the first that works.

*--memory* *pebs*|*ibs*|*decode*|*none*|*auto*
	The source of addresses, chosen likewise.

*--no-bpf*
	Use perf rings even where BPF works.

The sources *branch*, *cycles*, *pebs* and *ibs*, and hardware events, have never
run on a physical PMU; see _hardware.md_ in the manual of phased.

# EXIT STATUS

That of the command. If a signal ends it, *phasectl* dies of the same signal.
Where the command was not started:

*2*
	Wrong usage.

*125*
	It could not be followed, or the log cannot be written.

*126*
	It cannot be executed.

*127*
	It was not found.

# EXAMPLES

```
phasectl run -o melt.jsonl -- lmp -in in.melt
srun phasectl run -q -o 'job-%h-%r.jsonl' -- ./solver
```

# SEE ALSO

*phasectl*(1), *phasectl-report*(1), *phasectl-doctor*(1)
