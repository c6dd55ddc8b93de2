/* SPDX-License-Identifier: MIT */
#pragma once

/* Chooses the thread whose loop stands for its process's. */

#include "model/sample.h"
#include "util/map.h"

/* Threads are compared over about so many samples. */
#define RECENT_SAMPLES 128

struct leader {
	pid_t tid;
	pid_t pid;
	struct map recent; /* tid -> CPU time, halved now and then */
	unsigned n_samples;
	unsigned term; /* samples from one election to the next */
};

void leader_init(struct leader *leader, pid_t pid);
void leader_done(struct leader *leader);

/* Returns whether another thread leads now. While `hold` is set, none takes over. */
bool leader_sample(struct leader *leader, const struct sample *sample, bool hold);

/* Returns whether that was the leader. */
bool leader_exit(struct leader *leader, pid_t tid);
