/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The calls that a process's samples were in, as far as a person would know them. A path begins
 * with its Python functions. The last of those is its home, which the work belongs to. Then come
 * the native functions that have a name, and of the system's only the one that was called.
 */

#include "model/sample.h"
#include "util/map.h"
#include "util/vote.h"

struct call {
	const struct function *function;
	struct call *caller;         /* or NULL */
	const struct function *home; /* or NULL */
	struct call *first;          /* of its function, which alone has the next */
	bool generic;                /* it serves several homes, so its name says little */
	struct vote site;            /* the caller's instruction that leads here */
	struct vote spot;            /* its own, where the path ends with it */
};

/* Start from zeros. */
struct calls {
	struct map by_path;
	struct map by_function;
	struct map grafts; /* a home call and a function -> the last call that always leads from one
	                      to the other */
};

void calls_done(struct calls *calls);

/* The innermost call of a stack, which lasts until calls_done(). NULL if none has a name. */
const struct call *calls_add(struct calls *calls, const struct stack *stack);

/* Lines are to be those of what comes now. */
void calls_forget_lines(struct calls *calls);

/* By the name of its API. */
bool function_is_of_cpython(const struct function *function);

/* Whether it is the user's, by where its file lies: outside the folders of installed libraries. */
bool function_is_own(const struct function *function);

static inline const struct function *sample_home(const struct sample *sample)
{
	return sample->call ? sample->call->home : NULL;
}

/* The function by which a person would know a sample. */
static inline const struct function *sample_owner(const struct sample *sample)
{
	const struct call *call = sample->call;

	if (call && call->function->system && call->caller)
		call = call->caller;
	return call ? call->home ?: call->function : sample->function;
}
