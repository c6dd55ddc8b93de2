/* SPDX-License-Identifier: MIT */
#include "phased.h"
#include "race.h"
#include "util/clock.h"
#include <errno.h>
#include <unistd.h>

/* Pressure takes a second to be told, so a loop of microseconds need not ask each time. */
#define LISTEN_EVERY_NS (50 * NS_PER_MS)

struct phased_picker {
	struct race *race;
	struct phased_watch *watch;
	uint64_t began_ns; /* of the iteration that has not been charged yet, or 0 */
	uint64_t listened_ns;
};

struct phased_picker *phased_picker_new(size_t n_variants)
{
	CLEANUP(race_freep) struct race *race = race_new(n_variants);
	struct phased_picker *picker = race ? calloc(1, sizeof(*picker)) : NULL;

	if (picker)
		picker->race = TAKE_PTR(race);
	return picker;
}

void phased_picker_free(struct phased_picker *picker)
{
	if (picker)
		race_free(picker->race);
	free(picker);
}

static void listen_for_pressure(struct phased_picker *picker)
{
	const struct phased_event *event;
	uint64_t pid;
	int r;

	while ((r = phased_watch_next(picker->watch, 0, &event)) > 0)
		if (streq(phased_event_type(event), "pressure") &&
		    phased_event_integer(event, "pid", &pid) == 0 && pid == (uint64_t)getpid())
			race_restart(picker->race);
	if (r != -EAGAIN)
		picker->watch = NULL;
}

size_t phased_picker_next(struct phased_picker *picker)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	phased_picker_charge(picker, now_ns - picker->began_ns);
	if (picker->watch && now_ns - picker->listened_ns >= LISTEN_EVERY_NS) {
		listen_for_pressure(picker);
		picker->listened_ns = now_ns = clock_ns(CLOCK_MONOTONIC);
	}
	picker->began_ns = now_ns;
	return race_current(picker->race);
}

void phased_picker_charge(struct phased_picker *picker, uint64_t cost_ns)
{
	if (picker->began_ns != 0)
		race_charge(picker->race, (double)cost_ns);
	picker->began_ns = 0;
}

size_t phased_picker_best(const struct phased_picker *picker)
{
	return race_winner(picker->race);
}

void phased_picker_retry(struct phased_picker *picker)
{
	picker->began_ns = 0;
	race_restart(picker->race);
}

void phased_picker_follow(struct phased_picker *picker, struct phased_watch *watch)
{
	picker->watch = watch;
}

int phased_picker_load(struct phased_picker *picker, const char *path)
{
	int r = costs_load(race_costs(picker->race), path);

	if (r < 0)
		return r;
	picker->began_ns = 0;
	race_resume(picker->race);
	return 0;
}

int phased_picker_save(const struct phased_picker *picker, const char *path)
{
	return costs_save(race_costs(picker->race), path);
}
