/* SPDX-License-Identifier: MIT */

/* The actions take turns to be measured, so that none gets the credit for another. */

#include "analysis/apply/apply.h"
#include "analysis/apply/demote.h"
#include "analysis/apply/hugepages.h"
#include "analysis/apply/prefetch.h"

struct apply {
	struct prefetch prefetch;
	struct hugepages hugepages;
	struct demote demote;
	uint64_t next_index;
};

struct apply *apply_new(const struct job_options *options, struct control *control, pid_t pid,
                        const struct event_sink *sink)
{
	struct apply *apply = calloc(1, sizeof(*apply));
	struct lever lever = { .control = control, .sink = sink, .pid = pid };

	if (!apply)
		return NULL;

	apply->prefetch.lever = apply->hugepages.lever = apply->demote.lever = lever;
	apply->prefetch.lever.kind = ACTION_KIND_PREFETCH;
	apply->prefetch.lever.usable = options->prefetch;
	apply->hugepages.lever.kind = ACTION_KIND_HUGEPAGES;
	apply->hugepages.lever.usable = options->hugepages;
	apply->demote.lever.kind = ACTION_KIND_DEMOTE;
	apply->demote.lever.usable = options->demote;
	return apply;
}

void apply_free(struct apply *apply)
{
	if (!apply)
		return;

	hugepages_done(&apply->hugepages);
	free(apply);
}

bool apply_prefetches(const struct apply *apply)
{
	return apply->prefetch.lever.usable;
}

uint64_t apply_lead_steps(const struct apply *apply)
{
	return apply_prefetches(apply) ? prefetch_lead_steps(&apply->prefetch) : 0;
}

void apply_step(struct apply *apply, const struct step *step)
{
	/* Another loop has begun, and what was measured says nothing about it. */
	if (step->index < apply->next_index) {
		prefetch_restart(&apply->prefetch);
		hugepages_restart(&apply->hugepages);
		demote_restart(&apply->demote);
	}
	apply->next_index = step->index + step->count;

	if (apply->prefetch.lever.usable)
		prefetch_step(&apply->prefetch, step);
	if (apply->prefetch.state == PREFETCH_TRYING && apply->prefetch.lever.usable)
		hugepages_restart(&apply->hugepages);
	else if (apply->hugepages.lever.usable)
		hugepages_step(&apply->hugepages, step);
	if (apply->demote.lever.usable)
		demote_step(&apply->demote, step);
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
	lever_is_ready(&apply->demote.lever);
}

void apply_survey(struct apply *apply, const struct event_memory *survey)
{
	if (lever_is_ready(&apply->demote.lever))
		demote_survey(&apply->demote, survey);
}

void apply_result(struct apply *apply, const struct advice_result *result)
{
	if (result->request.action == ACTION_KIND_PREFETCH) {
		lever_result(&apply->prefetch.lever, result);
		prefetch_result(&apply->prefetch, result);
	} else if (result->request.action == ACTION_KIND_HUGEPAGES) {
		lever_result(&apply->hugepages.lever, result);
		hugepages_result(&apply->hugepages, result);
	} else {
		lever_result(&apply->demote.lever, result);
		demote_result(&apply->demote, result);
	}
}
