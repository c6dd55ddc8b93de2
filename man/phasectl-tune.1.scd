phasectl-tune(1)

# NAME

phasectl-tune - find a command's fastest setting from short trials

# SYNOPSIS

*phasectl tune* [_OPTIONS_] *--param* _NAME_=_A_,_B_... *--* _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Runs _COMMAND_ with one setting after another, each only until its step time is
known well enough, and prints the setting with the shortest step. Each next trial
is the one that promises most. Progress goes to standard error.

The command gets each value in the environment variable _NAME_, and in place of
{_NAME_} in its arguments. A step must do the same work under every setting,
unless *--per* says how much it does.

A trial is ended with SIGTERM and then SIGKILL. Only processes that the trial
started are signalled. When *tune* is interrupted, it ends the trial and prints
the best setting so far.

# OPTIONS

*--param* _NAME_=_A_,_B_...
	A parameter and its values. Up to 16 parameters may give up to 100,000
	settings.

*--per* _NAME_
	Compare the step's time divided by this parameter, such as a batch size or a
	time step. With *--json*, that is *unit_ns*.

*--trials* _N_
	Run at most so many, up to 256. With one for each setting, all are tried.
	The default grows with the square root of the number of settings.

*--timeout* _TIME_
	The longest that a trial may take, start-up included. The default is *2min*.

*-v*, *--verbose*
	Show the command's output on standard error.

*--json*
	Print one object. *best* maps each name to its value, a string; its step is
	*iteration_ns*, between *low_ns* and *high_ns*. *settings* counts the grid,
	and *elapsed_ns* is the time of the search. Each of *trials* has *params*,
	the same three times, *iterations*, *elapsed_ns* and, if it failed, *error*.

*-h*, *--help*
	Print a short help.

The other job options of *phasectl-run*(1) also apply. The default budget is 5%.

# EXIT STATUS

*0*
	A setting was printed.

*1*
	No trial gave a step time, two gave those of different loops, or sampling is denied.

*2*
	Wrong usage.

# EXAMPLES

```
phasectl tune --param OMP_NUM_THREADS=2,4,8,16 --param TILE=32,64,128 \\
	-- ./solver --tile {TILE}
```

# SEE ALSO

*phasectl*(1), *phasectl-run*(1), and _forecast.md_ in the manual of phased.
