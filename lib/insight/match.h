/* SPDX-License-Identifier: MIT */
#pragma once

/* Groups the code of two runs in one way, so that their phases can be compared. */

#include "insight/study.h"

/* Further phases join the last group. The classifier holds 64 at a time. */
#define MATCH_GROUPS_MAX 256

struct match {
	const char *labels[MATCH_GROUPS_MAX];
	size_t n_groups;

	struct map homes; /* by the hash of a function's name */
	struct map sides; /* by the hash of a label: a bit for each run that has it */
};

/* Returns 0 or -ENOMEM; either way match_done() must follow. */
int match_init(struct match *match, const struct run_process *a, const struct run_loop *loop_a,
               const struct run_process *b, const struct run_loop *loop_b);
void match_done(struct match *match);

/* Adds time in a phase, of either run or of a repeat of one, to the groups that it belongs to. */
void match_add(struct match *match, const struct run_phase *phase, double ns,
               double sums[MATCH_GROUPS_MAX]);
