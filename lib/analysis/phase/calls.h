/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The calls that a process's samples were in, as far as a person would know them. A path begins
 * with its home, the Python function that the work belongs to, if there is one. Then come the
 * native functions that have a name and are not the system's.
 */

#include "model/sample.h"
#include "util/map.h"

struct call {
	const struct function *function;
	const struct call *caller;   /* or NULL */
	const struct function *home; /* or NULL */
	struct call *first;          /* of its function, which alone has the next */
	bool generic;                /* it serves several homes, so its name says little */
};

/* Start from zeros. */
struct calls {
	struct map by_path;
	struct map by_function;
};

void calls_done(struct calls *calls);

/* The innermost call of a stack, which lasts until calls_done(). NULL if none has a name. */
const struct call *calls_add(struct calls *calls, const struct stack *stack);

/* By the name of its API. */
bool function_is_of_cpython(const struct function *function);

static inline const struct function *sample_home(const struct sample *sample)
{
	return sample->call ? sample->call->home : NULL;
}

/* The function by which a person would know a sample. */
static inline const struct function *sample_owner(const struct sample *sample)
{
	return sample->call ? sample->call->home ?: sample->call->function : sample->function;
}
