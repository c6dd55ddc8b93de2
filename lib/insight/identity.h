/* SPDX-License-Identifier: MIT */
#pragma once

/* What tells one loop from another, also across runs and builds. Plain data: names are hashed. */

#include "insight/run.h"

#define IDENTITY_LEVELS 32
#define IDENTITY_FUNCTIONS 24

struct loop_identity {
	char name[160]; /* for messages; raw */
	double step_ns;
	uint64_t program;
	uint64_t code; /* these are 0 where unknown */
	uint64_t marker;
	uint64_t function; /* of its head */
	uint64_t file;
	uint64_t line;
	size_t place; /* among the loops of that function */
	bool is_script;

	struct identity_level {
		uint64_t code;
		uint64_t marker; /* only of a level around or within it */
	} others[IDENTITY_LEVELS];
	size_t n_others;

	struct identity_function {
		uint64_t name;
		uint64_t code;
		double share;    /* of a step */
		bool in_program; /* and not in a library */
	} functions[IDENTITY_FUNCTIONS];
	size_t n_functions;
};

/* Returns 0 or -ENOMEM. */
int loop_identify(const struct run_process *process, const struct run_loop *loop,
                  struct loop_identity *ret);

/* Whether their steps may be compared. */
bool loop_is_same(const struct loop_identity *a, const struct loop_identity *b);

/* Finds the loop of a process that has steps and is that one, or NULL. Returns 0 or -ENOMEM. */
int loop_find_same(const struct run_process *process, const struct loop_identity *identity,
                   const struct run_loop **ret);
