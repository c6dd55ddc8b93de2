/* SPDX-License-Identifier: MIT */
#include "analysis/phase/hotspots.h"
#include <math.h>

struct hotspot {
	const struct function *function;
	uint64_t cpu_ns;
};

void hotspots_init(struct hotspots *hotspots)
{
	*hotspots = (struct hotspots){ .by_code = MAP_OF(struct hotspot) };
}

void hotspots_done(struct hotspots *hotspots)
{
	map_done(&hotspots->by_code);
}

/* The rate changes as a job goes on, so samples count by the time that they stand for. */
void hotspots_sample(struct hotspots *hotspots, const struct sample *sample,
                     const struct stack *stack)
{
	struct hotspot *hotspot = NULL;

	hotspots->cpu_ns += sample->weight_ns;
	if (sample->interpreted && sample->weight_ns > 0)
		hotspot = map_ensure(&hotspots->by_code, sample->interpreted->code);
	if (hotspot) {
		hotspot->function = sample->interpreted;
		hotspot->cpu_ns += sample->weight_ns;
		hotspots->python_ns += sample->weight_ns;
		hotspots->samples++;
	} else if (stack && !hotspots->outer_frames) {
		FOREACH(frame, stack->frames, stack->depth)
			hotspots->outer_frames |= frame->function->interpreted;
	}
}

static void insert(struct event_hotspot ranked[static HOTSPOTS_MAX], size_t *n,
                   struct event_hotspot entry)
{
	size_t place = *n;

	while (place > 0 && ranked[place - 1].share < entry.share)
		place--;
	if (place == HOTSPOTS_MAX)
		return;

	*n = MIN(*n + 1, HOTSPOTS_MAX);
	memmove(ranked + place + 1, ranked + place, (*n - place - 1) * sizeof(*ranked));
	ranked[place] = entry;
}

struct event_python hotspots_describe(const struct hotspots *hotspots,
                                      struct event_hotspot room[static HOTSPOTS_MAX])
{
	struct event_python python = { .samples = hotspots->samples,
		                       .share = NAN,
		                       .functions = room };

	if (hotspots->samples > 0)
		python.share = (double)hotspots->python_ns / (double)hotspots->cpu_ns;
	else if (hotspots->outer_frames)
		python.reason =
			"the hottest Python functions need BPF: attach through the daemon, or run as root";

	MAP_FOREACH(const struct hotspot, hotspot, &hotspots->by_code)
		insert(room, &python.n_functions,
		       (struct event_hotspot){
			       .function = hotspot->function->name,
			       .file = hotspot->function->library,
			       .line = hotspot->function->line,
			       .share = (double)hotspot->cpu_ns / (double)hotspots->python_ns,
		       });
	return python;
}
