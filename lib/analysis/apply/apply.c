/* SPDX-License-Identifier: MIT */

/* The two actions take turns to be measured, so that neither gets the credit for the other. */

#include "analysis/apply/apply.h"
#include "analysis/apply/hugepages.h"
#include "analysis/apply/prefetch.h"

struct apply {
	struct prefetch prefetch;
	struct hugepages hugepages;
	uint64_t next_index;
};

struct apply *apply_new(const struct job_options *options, struct control *control, pid_t pid,
                        const struct event_sink *sink)
{
	struct apply *apply = calloc(1, sizeof(*apply));
	struct lever lever = { .control = control, .sink = sink, .pid = pid };

	if (!apply)
		return NULL;

	apply->prefetch.lever = apply->hugepages.lever = lever;
	apply->prefetch.lever.kind = ACTION_KIND_PREFETCH;
	apply->prefetch.lever.usable = options->prefetch;
	apply->hugepages.lever.kind = ACTION_KIND_HUGEPAGES;
	apply->hugepages.lever.usable = options->hugepages;
	return apply;
}

void apply_free(struct apply *apply)
{
	if (!apply)
		return;

	hugepages_done(&apply->hugepages);
	free(apply);
}

uint64_t apply_lead_steps(const struct apply *apply)
{
	return apply->prefetch.lever.usable ? prefetch_lead_steps(&apply->prefetch) : 0;
}

void apply_step(struct apply *apply, const struct step *step)
{
	/* Another loop has begun, and what was measured says nothing about it. */
	if (step->index < apply->next_index) {
		prefetch_restart(&apply->prefetch);
		hugepages_restart(&apply->hugepages);
	}
	apply->next_index = step->index + step->count;

	if (apply->prefetch.lever.usable)
		prefetch_step(&apply->prefetch, step);
	if (apply->prefetch.state == PREFETCH_TRYING && apply->prefetch.lever.usable)
		hugepages_restart(&apply->hugepages);
	else if (apply->hugepages.lever.usable)
		hugepages_step(&apply->hugepages, step);
}

void apply_prediction(struct apply *apply, const struct event_prediction *prediction)
{
	bool measuring =
		apply->hugepages.state == HUGEPAGES_TRYING && apply->hugepages.lever.usable;

	if (lever_is_ready(&apply->prefetch.lever) &&
	    (!measuring || apply->prefetch.state != PREFETCH_WAITING))
		prefetch_prediction(&apply->prefetch, prediction);
	if (lever_is_ready(&apply->hugepages.lever))
		hugepages_prediction(&apply->hugepages, prediction);
}

void apply_result(struct apply *apply, const struct advice_result *result)
{
	if (result->request.action == ACTION_KIND_PREFETCH) {
		lever_result(&apply->prefetch.lever, result);
		prefetch_result(&apply->prefetch, result);
	} else {
		lever_result(&apply->hugepages.lever, result);
		hugepages_result(&apply->hugepages, result);
	}
}
