phasectl-calibrate(1)

# NAME

phasectl-calibrate - measure a machine, to price a model on it

# SYNOPSIS

*phasectl calibrate* [_OPTIONS_]

*mpirun -n 2 phasectl calibrate* [_OPTIONS_]

# DESCRIPTION

Measures the rate of arithmetic, the bandwidth and latency of each cache and of
memory, and the cost of a page fault, in some seconds. Let nothing else run.

Under *mpirun* or *srun* it also measures messages between the first and the last
rank. It loads Open MPI's or MPICH's library for that, from *LD_LIBRARY_PATH* or
the system's folders.

With the package phased-opencl it measures each OpenCL device too, for
*phasectl-offload*(1). A driver that fails or hangs gets a warning, and the other
figures are written all the same.

# OPTIONS

*-o*, *--output* _FILE_
	Write the figures there, and not to _$XDG_CACHE_HOME/phased/machine.json_
	(by default in _~/.cache_). What the file holds for the same CPU, and this
	run did not measure, is kept.

*--network*
	Also learn what the operators of ONNX Runtime cost here, for
	*phasectl model --network*. That takes 40 s, and needs the package
	phased-onnx.

*--timeout* _TIME_
	Give up on an OpenCL driver after that. The default is 60s.

*--json*
	Print the figures as that file has them.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 on failure, 2 for a wrong command line.

# SEE ALSO

*phasectl-model*(1), *phasectl-skeleton*(1), and _forecast.md_ in the manual of
phased.
