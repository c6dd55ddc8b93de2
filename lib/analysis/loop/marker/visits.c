/* SPDX-License-Identifier: MIT */
#include "analysis/loop/marker/visits.h"

/* A loop that fills more of the time is the step, and the others its interludes: training, say. */
#define SHARE_MAX 0.6

#define LOOPS_MAX 64

struct visited {
	unsigned count;
	uint64_t first_ns;
	uint64_t active_ns;
};

void visits_init(struct visits *visits)
{
	visits->loops = MAP_OF(struct visited);
}

void visits_done(struct visits *visits)
{
	map_done(&visits->loops);
}

uint64_t visits_begin(struct visits *visits, uint64_t key, uint64_t time_ns)
{
	struct visited *loop;

	if (visits->loops.count >= LOOPS_MAX)
		map_clear(&visits->loops);
	loop = map_ensure(&visits->loops, key);
	if (!loop)
		return 0;

	if (loop->count++ == 0)
		loop->first_ns = time_ns;
	if (loop->count != VISIT_ROUNDS + 1 ||
	    (double)loop->active_ns >= SHARE_MAX * (double)less_by(time_ns, loop->first_ns))
		return 0;
	return loop->first_ns;
}

void visits_end(struct visits *visits, uint64_t key, uint64_t duration_ns)
{
	struct visited *loop = map_find(&visits->loops, key);

	if (loop)
		loop->active_ns += duration_ns;
}
