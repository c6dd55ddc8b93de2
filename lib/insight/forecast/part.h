/* SPDX-License-Identifier: MIT */
#pragma once

/* A step's time in several runs, split into parts that are the same code in each. */

#include "insight/pace.h"

#define PARTS_MAX 32

enum part_class {
	PART_COMPUTATION,
	PART_COMMUNICATION,
	PART_WAITING,
	PART_CLASSES,
};

extern const char *const part_class_names[PART_CLASSES];

/* It borrows from the run model. */
struct part {
	const char *label;
	enum part_class class;
	const struct event_phase_profile *profile; /* where it was first seen, or NULL */
};

/* The first PART_CLASSES parts take what is left of each class. */
struct parts {
	size_t n;
	struct part parts[PARTS_MAX];
};

void parts_init(struct parts *parts);

/*
 * Splits the mean step of a run, less the share `foreign` that it waited for a core, and adds the
 * parts that are new. Returns 0 or -ENOMEM.
 */
int parts_split(struct parts *parts, const struct run_process *process, const struct run_loop *loop,
                const struct pace *pace, double foreign, double ret_ns[PARTS_MAX]);
