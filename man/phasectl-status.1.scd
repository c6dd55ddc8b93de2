phasectl-status(1)

# NAME

phasectl-status - show a job's loop, phases, predictions and cost

# SYNOPSIS

*phasectl status* [*--json*] [_PID_]

# DESCRIPTION

Shows the job that holds _PID_, or every job that the caller may see: its sources
and cost, and for each live process its loops, progress, time left, open alerts and
heaviest phases.
The steps, their median and the phases are those that *phasectl-report*(1) gives.

The prediction line gives the share of samples that fell in the predicted regions
and the size of those regions, beside the same for assuming that each step repeats
the last. Figures are a second or two old.

# OPTIONS

*--json*
	Print the object of *phasectl-list*(1). Each job also has the keys of its
	*start* event, and *processes*. Each of those has *pid*, *ppid*, *name*,
	*rank*, *stalled*, *done*, *total*, *total_is_limit* and *remaining_ns* as in
	*phasectl-eta*(1), and the keys of its latest *status* event, with
	*iterations*, *period_ns* and the order of *profile* as in the text.

# SEE ALSO

*phasectl*(1), *phasectl-list*(1), *phasectl-explain*(1)
