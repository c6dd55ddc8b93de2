phasectl-model(1)

# NAME

phasectl-model - model the step time as a function of the runs' parameters

# SYNOPSIS

*phasectl model* [_OPTIONS_] _LOG_...

*phasectl model* *--network* _FILE_ [*--latency* _TIME_] [*--shape* _NAME_=_VALUE_]...

# DESCRIPTION

Takes runs that were labelled with *phasectl run --param*; *ranks* and *threads*
need no label. For one or two numeric parameters it prints formulas for each
phase and for what a step does, prices the latter on a machine, and says where a
cache or the memory will end. Otherwise,
or where no formula fits, it uses a regression. It needs at least four different
settings.

# OPTIONS

*--predict* _NAME_=_VALUE_
	Predict the step time there, with a 90% interval. Give one for each
	parameter that varies. Without it, the dominant phase is named for four
	times the largest values.

*--next*
	Name the run that would narrow that interval most, among those whose step
	takes far less than the predicted one.

*--machine* _FILE_
	Price the step on the machine that *phasectl-calibrate*(1) wrote _FILE_ on.
	With *--network*, it must be of this machine.

*--measured-on* _FILE_
	The same file for the machine of the runs. The default is this machine's,
	which is measured if need be.

*--use* _NAME_,...
	Model only these parameters; runs that differ in others count as repeats.
	It also takes the counters *resident_bytes*, *faults*, *ipc*, *cache_mpki*
	and *branch_mpki*.

*--mixed*
	Accept logs of different programs, loops or CPU models.

*--extrap* _FILE_
	Also write the measurements as Extra-P's JSON Lines. With *-*, write only
	them, to standard output.

*--json*
	Print one object. A prediction is in *iteration_ns*, *low_ns* and *high_ns*,
	for the setting *at*. *method* is *counts*, *phases*, *step* or
	*regression*, with a *reason* if not the best; *held_out_error* is a fraction, and *dominant* a
	label. *step* and each of *phases* have a *formula* in nanoseconds, its
	*held_out_error*, and its *terms* (*coefficient_ns*, *powers*, *logs*). A
	phase also has *label*, *class* and *share*. *points* lists the *params*,
	*runs* and *measured_ns* of each setting.

	Where there are counts, *loops* and *counts* have such formulas, with a
	*coefficient*. *prices* splits the time at *at* on the *machine*, and each of
	*limits* is passed *above* a value of a *param*. *next* has *at*,
	*iteration_ns*, and the *interval_factor* and *later_interval_factor*.

*-h*, *--help*
	Print a short help.

# NETWORKS

These need the package phased-onnx, a *python3* with onnx and onnxruntime, and
one run of *phasectl calibrate --network*. See _networks.md_ in the manual.

*--network* _FILE_
	In place of logs: predict the latency of an ONNX network on one thread of
	ONNX Runtime, layer by layer, without running it.

*--latency* _TIME_
	Propose the channel counts at which the network meets a latency such as
	*5ms*.

*--shape* _NAME_=_VALUE_
	Set a dynamic dimension, as in *batch=8*, or an input's whole shape, as in
	*image=1x3x224x224*. Give one for each.

With *--json*, the object has *latency_ns*, *low_ns*, *high_ns*, the version of
the *runtime*, and *layers* (*name*, *operator*, *shape*, *time_ns*). With
*--latency* it also has *pruning*: *target_ns*, *latency_ns*, and the *groups*
that change (*layers*, *from*, *to*).

# EXIT STATUS

*0*
	A model was printed.

*1*
	The logs cannot carry a model or the prediction; the message says why.

*2*
	Wrong usage.

# EXAMPLES

```
for n in 64 76 88 100 112; do
	phasectl run -q --param n=$n -o n$n.jsonl -- ./solver $n
done
phasectl model --predict n=256 n*.jsonl
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), *phasectl-calibrate*(1), and _forecast.md_ in the manual of phased.
