phasectl-skeleton(1)

# NAME

phasectl-skeleton - write a small program that runs as a job's steps do

# SYNOPSIS

*phasectl skeleton* [_OPTIONS_] (_PID_ | _LOG_)...

# DESCRIPTION

Writes one file of C, with MPI if the job had ranks and OpenMP if it had threads.
It computes, touches memory and communicates as much as the job's steps do, and
holds none of the job's code, data or names. Its last line of output is the time
that a step of the job would take where it runs, in nanoseconds.

The logs must hold every rank, with its messages counted.

# OPTIONS

*-o*, *--output* _FILE_
	Write it there, and not to standard output.

*--measured-on* _FILE_
	What *phasectl-calibrate*(1) wrote where the job ran. The default is this
	machine's, which is measured if need be.

*-h*, *--help*
	Print a short help.

# EXIT STATUS

0 on success, 1 if the logs cannot carry a skeleton, 2 for a wrong command line.

# EXAMPLES

```
phasectl run -o job.jsonl -- mpirun -n 16 ./solver
phasectl skeleton job.jsonl -o skeleton.c
mpicc -O2 -o skeleton skeleton.c && mpirun -n 16 ./skeleton
```

# SEE ALSO

*phasectl*(1), *phasectl-model*(1), and _forecast.md_ in the manual of phased.
