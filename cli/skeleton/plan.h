/* SPDX-License-Identifier: MIT */
#pragma once

/* The numbers of a skeleton: what each rank does in a step, in the units of its kernels. */

#include "insight/forecast/machine.h"
#include "insight/study.h"

struct skeleton_rank {
	double threads;
	double scalar_rounds; /* these four are for each thread */
	double vector_rounds;
	double swept_bytes;
	double array_bytes;
	double faults;
	double sleep_ns;
};

struct skeleton_link {
	int64_t from;
	int64_t to;
	double calls;
	double bytes; /* of one */
};

struct skeleton_collective {
	enum message_pattern pattern;
	double calls;
	double bytes; /* of one */
};

struct skeleton {
	struct skeleton_rank *ranks;
	size_t n_ranks;
	struct skeleton_link *links;
	size_t n_links;
	size_t links_capacity;
	struct skeleton_collective collectives[MESSAGE_PATTERN_OTHER];
	size_t n_collectives;

	double step_ns;
	double turns_per_step; /* a turn is some work and then one exchange */
	double shrink;         /* the part of a turn's work that it does */
	double sway;           /* the part by which ranks take turns at being the slower */
	uint64_t turns;
	bool renumbered; /* some peers are ranks of another communicator than the world's */
};

/* `machine` is that on which the job ran. Start from zeros. */
int skeleton_plan(struct skeleton *skeleton, const struct study *study,
                  const struct machine *machine, struct error *error);
void skeleton_done(struct skeleton *skeleton);

/* What can be told without a machine: that each rank's steps and messages are known. */
int skeleton_check(const struct study *study, struct error *error);
