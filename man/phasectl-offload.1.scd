phasectl-offload(1)

# NAME

phasectl-offload - say which phases of a job would gain from a GPU

# SYNOPSIS

*phasectl offload* [_OPTIONS_] (_PID_ | _LOG_)

*phasectl offload* [_OPTIONS_] (*--train* | *--tree*)

# DESCRIPTION

Gives the traits of each phase of a job that runs on the CPU. Where
*phasectl-calibrate*(1) has measured a device, it also gives the verdict *cpu*,
*gpu* or *both*, the device's share, and the gain for the whole step. It assumes
that the rounds of a phase's outermost loop do not depend on each other.

The job's work must have been counted: give a short run *--budget 5*.

# OPTIONS

*--machine* _FILE_
	Use this machine file, and not _$XDG_CACHE_HOME/phased/machine.json_. It must
	be of the CPU that the job ran on.

*--device* _N_
	The device with that number in the output of *calibrate*. The default is the
	GPU with the fastest memory.

*--train*
	Measure the devices, run a suite of kernels at each split between the host and
	one of them, and add the results to the machine file. Then act as *--tree*.
	That takes a minute or two, in which nothing else should run, and needs the
	package phased-opencl.

*--threads* _N_
	The host's threads for *--train*. Give as many as your jobs use. The default
	is all cores but one.

*--timeout* _TIME_
	Give up on an OpenCL driver, or on one kernel, after that. The default is 60s.

*--tree*
	Print the decision tree, and how right it is on each kernel when it is fitted
	to the others.

*--json*
	Print one object. For a job it has *device*, *obstacle* (why there is no
	verdict at all), *processes* (that would share the device), *iteration_ns*,
	*offloaded_ns*, *gain* and *phases*. Each of those has *phase*, *label*,
	*share*, *counted_share* (of its time, in counted loops), *traits*, *obstacle*
	and *verdict*, and with a verdict *basis*, *resident* (its arrays stay on the
	device), *device_share*, *offloaded_ns*, and the costs of the device alone:
	*device_ns*, *launches_ns*, *transfer_ns* and *bus_ns*.

	For a tree it has *device*, *threads*, *tree* and *held_out*.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, also without a verdict; 1 on failure; 2 for a wrong command line.

# SEE ALSO

*phasectl-calibrate*(1), *libphased*(3), and _offload.md_ in the manual of phased.
