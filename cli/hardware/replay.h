/* SPDX-License-Identifier: MIT */
#pragma once

/* Plays a recording to its end for `phasectl analyze`. Each way returns an exit status. */

#include "model/options.h"
#include "source/perf/recording.h"
#include "tape/tape.h"
#include <stdio.h>

struct replay {
	const char *name; /* of the recording, for messages */
	int fd;
	const struct job_options *options;
	FILE *log; /* or NULL */
	const char *log_name;
	bool print_events;
	bool all_samples;
	bool quiet;
};

int replay_analyze(const struct replay *replay, struct recording *recording);
int replay_tape(const struct replay *replay, struct tape *tape);

/* Lists the samples of loads and stores as they were recorded, the kernel's too. */
int replay_accesses(const struct replay *replay, struct recording *recording, bool json);
