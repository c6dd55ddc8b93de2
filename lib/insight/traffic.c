/* SPDX-License-Identifier: MIT */
#include "insight/traffic.h"
#include <math.h>

/* Ranks are counted in different steps, and their parts of a problem differ a little. */
#define CALLS_TOLERANCE 0.1
#define BYTES_TOLERANCE 0.25

/* One rank's count may have held a rare call, and another's not. */
#define CALLS_RARE 0.25

const struct event_messages *traffic_of(const struct run_process *process)
{
	const struct run_loop *loop = run_process_main_loop(process);

	return loop ? loop->messages : NULL;
}

static bool is_near(double a, double b, double tolerance)
{
	return isnan(a) || isnan(b) || fabs(a - b) <= tolerance * fmax(a, b);
}

static bool has_like(const struct event_messages *messages, const struct event_mpi_function *wanted)
{
	FOREACH(function, messages->functions, messages->n_functions)
		if (streq(function->function, wanted->function))
			return function->n_peers == wanted->n_peers &&
			       is_near(function->calls, wanted->calls, CALLS_TOLERANCE) &&
			       is_near(function->bytes, wanted->bytes, BYTES_TOLERANCE);
	return !messages->complete;
}

static bool covers(const struct event_messages *a, const struct event_messages *b)
{
	FOREACH(function, b->functions, b->n_functions)
		if (!(function->calls < CALLS_RARE) && !has_like(a, function))
			return false;
	return true;
}

static size_t index_of(const struct traffic *traffic, const struct event_messages *messages)
{
	size_t i = 0;

	while (i < traffic->n_groups && !(covers(traffic->groups[i].messages, messages) &&
	                                  covers(messages, traffic->groups[i].messages)))
		i++;
	return i;
}

const struct traffic_group *traffic_find(const struct traffic *traffic,
                                         const struct run_process *process)
{
	const struct event_messages *messages = traffic_of(process);
	size_t i = messages ? index_of(traffic, messages) : traffic->n_groups;

	return i < traffic->n_groups ? &traffic->groups[i] : NULL;
}

void traffic_group(const struct balance *ranks, struct traffic *ret)
{
	ret->n_groups = ret->n_others = 0;
	FOREACH(member, ranks->members, ranks->n_members) {
		const struct event_messages *messages = traffic_of(member->process);
		size_t i;

		if (!messages)
			continue;

		i = index_of(ret, messages);
		if (i == TRAFFIC_GROUPS_MAX)
			ret->n_others++;
		else if (i == ret->n_groups)
			ret->groups[ret->n_groups++] =
				(struct traffic_group){ member, messages, 1 };
		else
			ret->groups[i].n_members++;
	}
}
