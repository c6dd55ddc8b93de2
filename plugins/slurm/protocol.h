/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A step's first task on each node starts the program COMPANION_NAME, as the job's user, with a
 * stream socket as COMPANION_FD. Each task writes its pid_t there just before its exec. When the
 * last has exited, slurmstepd shuts the socket down, and waits for the companion to close it.
 */

#define COMPANION_NAME "phased-slurm"
#define COMPANION_FD 3

/* The longest that a job's end is held up for its last events and its summary. */
#define COMPANION_PATIENCE_MS 5000

enum companion_argument {
	ARGUMENT_JOB = 1,
	ARGUMENT_STEP,   /* as in event_slurm */
	ARGUMENT_FOLDER, /* for the logs */
	ARGUMENT_ROLES,  /* any of the letters below */
	ARGUMENT_SIGNAL, /* from --phased-signal; these two may be empty */
	ARGUMENT_SOCKET,
	ARGUMENTS,
};

#define ROLE_ASKED "a"   /* by the user, who is told if it fails */
#define ROLE_FIRST "f"   /* it is on the step's first node, and speaks for the step */
#define ROLE_SUMMARY "s" /* the job ends with its step */
