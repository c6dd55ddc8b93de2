/* SPDX-License-Identifier: MIT */

/*
 * Two runs of one program need not be cut into the same phases, but they run the same functions.
 * So each function has one home, the phase in which it took most time, and time in any phase of
 * either run is shared out among the homes of its functions. A phase whose label both runs have
 * keeps its hottest function, so that the loops of one large function stay apart.
 */

#include "insight/match.h"
#include "util/hash.h"
#include <errno.h>

/* A status profiles only the hottest phases. Of the others, nothing says which are the same code.
 */
#define UNMATCHED "(other phases)"

struct home {
	const struct run_process *process;
	const char *label;
	double ns;
};

static uint64_t key_of_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t key_of_function(const struct event_function *function)
{
	return function->name ? key_of_text(function->name) : function->code;
}

static double share_of(const struct event_function *function)
{
	return function->share > 0 ? MIN(function->share, 1) : 0;
}

/* The first run has the first say. Notes each label with the bit of its side. */
static int learn(struct match *match, const struct run_process *process,
                 const struct run_loop *loop, unsigned side)
{
	CLEANUP(freep) struct study_phase *phases = NULL;
	int n = study_weigh_phases(process, loop, loop->steps, loop->n_steps, &phases);

	FOREACH(weight, phases, MAX(n, 0)) {
		const struct event_phase_profile *profile = weight->phase->profile;
		unsigned *sides = map_ensure(&match->sides, key_of_text(weight->phase->label));

		if (!sides)
			return -ENOMEM;
		*sides |= side;
		FOREACH(function, profile ? profile->functions : NULL,
		        profile ? profile->n_functions : 0) {
			struct home *home = map_ensure(&match->homes, key_of_function(function));
			double ns = weight->step_ns * share_of(function);

			if (!home)
				return -ENOMEM;
			if (!home->process || (home->process == process && ns > home->ns))
				*home = (struct home){ process, weight->phase->label, ns };
		}
	}
	return MIN(n, 0);
}

int match_init(struct match *match, const struct run_process *a, const struct run_loop *loop_a,
               const struct run_process *b, const struct run_loop *loop_b)
{
	*match = (struct match){ .homes = MAP_OF(struct home), .sides = MAP_OF(unsigned) };
	return learn(match, a, loop_a, 1) ?: learn(match, b, loop_b, 2);
}

void match_done(struct match *match)
{
	map_done(&match->homes);
	map_done(&match->sides);
}

static size_t group_of(struct match *match, const char *label)
{
	for (size_t i = 0; i < match->n_groups; i++)
		if (streq(match->labels[i], label) || i == MATCH_GROUPS_MAX - 1)
			return i;
	match->labels[match->n_groups] = label;
	return match->n_groups++;
}

static const char *home_of(const struct match *match, const struct event_function *function,
                           const char *fallback)
{
	const struct home *home = map_find(&match->homes, key_of_function(function));

	return home ? home->label : fallback;
}

void match_add(struct match *match, const struct run_phase *phase, double ns,
               double sums[MATCH_GROUPS_MAX])
{
	const unsigned *sides = map_find(&match->sides, key_of_text(phase->label));
	size_t n = phase->profile ? phase->profile->n_functions : 0;
	const char *own = phase->label;
	double rest = 1;

	if (!sides || *sides != (1 | 2))
		own = n > 0                    ? home_of(match, phase->profile->functions, own)
		      : match->homes.count > 0 ? UNMATCHED
		                               : own;
	for (size_t i = 1; i < n; i++) {
		const struct event_function *function = &phase->profile->functions[i];
		double share = MIN(share_of(function), rest);

		sums[group_of(match, home_of(match, function, own))] += ns * share;
		rest -= share;
	}
	sums[group_of(match, own)] += ns * rest;
}
