/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Whether a job whose steps have stopped still gets anywhere. A process that sleeps gives no
 * samples and so no events, so this asks /proc.
 */

#include "util/error.h"
#include "util/map.h"
#include <sys/types.h>

struct vitals_process {
	pid_t pid;
	pid_t leader;  /* the thread that a step is awaited from, or 0 */
	bool spinning; /* samples have shown that its use of a core leads nowhere */
};

/* Start from zeros. */
struct vitals {
	struct map threads; /* as they last were, by tid */
	uint64_t looked_ns;
	pid_t in_doubt; /* a thread whose wait may have a time limit, which Yama hid; or 0 */
};

void vitals_done(struct vitals *vitals);

/*
 * Returns 1 if any of the processes has made progress since the last look, or is certain to go on,
 * and else 0. `pause_ns` is how long ago the last step ended.
 */
int vitals_look(struct vitals *vitals, const struct vitals_process *processes, size_t n,
                uint64_t pause_ns, struct error *error);
