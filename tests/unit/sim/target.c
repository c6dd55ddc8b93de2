/* SPDX-License-Identifier: MIT */

/* Lays a simulated program out in memory, and stands in for its image and its control. */

#include "state.h"
#include <assert.h>
#include <errno.h>

#define CODE_START UINT64_C(0x555500000000)
#define FUNCTION_SIZE ((SITES_MAX + 1) * SITE_SIZE)
#define LIBRARY "/usr/bin/simulated"

static struct sim_function *function_find(struct sim *sim, const char *name)
{
	FOREACH(function, sim->functions, sim->n_functions)
		if (streq(function->function.name, name))
			return function;
	return NULL;
}

static struct sim_function *function_ensure(struct sim *sim, const struct sim_call *call)
{
	struct sim_function *function = function_find(sim, call->name);
	uint64_t start = CODE_START + sim->n_functions * FUNCTION_SIZE;

	if (function)
		return function;

	assert(sim->n_functions < FUNCTIONS_MAX);
	function = &sim->functions[sim->n_functions++];
	function->function = (struct function){
		.code = start,
		.start = start,
		.end = start + FUNCTION_SIZE,
		.name = call->name,
		.library = LIBRARY,
		.named = true,
		.role = call->role,
	};
	return function;
}

static void lay_out(struct sim *sim, const struct sim_call *call, struct sim_function *caller)
{
	if (map_find(&sim->sites, (uintptr_t)call))
		return;

	struct sim_function *function = *call->name ? function_ensure(sim, call) : caller;
	struct site *site = map_ensure(&sim->sites, (uintptr_t)call);
	struct sim_loop *loop = NULL;

	assert(site && function);
	site->function = &function->function;
	if (caller) {
		assert(caller->n_sites < SITES_MAX);
		site->address = caller->function.start + ++caller->n_sites * SITE_SIZE;
	}
	if (caller && call->repeat > 1) {
		loop = &caller->loops[caller->n_loops++];
		*loop = (struct sim_loop){ .head = site->address, .call = call };
	}
	for (const struct sim_call *callee = call->calls; callee && callee->name; callee++)
		lay_out(sim, callee, function);
	if (loop) {
		site = map_find(&sim->sites, (uintptr_t)call);
		site->tail = loop->tail = caller->function.start + ++caller->n_sites * SITE_SIZE;
	}
}

static bool image_area_at(struct image *image, uint64_t address, struct area *ret)
{
	if (address - SIM_DATA_START >= SIM_DATA_SIZE)
		return false;

	*ret = (struct area){
		.start = SIM_DATA_START,
		.end = SIM_DATA_START + SIM_DATA_SIZE,
		.backing = REGION_BACKING_ANONYMOUS,
	};
	return true;
}

static size_t image_loops_at(struct image *image, const struct function *function, uint64_t address,
                             struct code_loop *ret, size_t max)
{
	const struct sim_function *owner = CONTAINER_OF(function, struct sim_function, function);
	size_t n = 0;

	FOREACH(loop, owner->loops, owner->n_loops)
		if (address >= loop->head && address < loop->tail && n < max)
			ret[n++] = (struct code_loop){
				.code = loop->head,
				.function = function,
				.head = loop->head,
				.marker = loop->call->tight && !*loop->call->name ? loop->tail
				                                                  : loop->head,
				.epoch = loop->call->epoch,
			};
	return n;
}

static bool image_marker_named(struct image *image, const char *name, struct code_loop *ret)
{
	struct sim_function *found = function_find(CONTAINER_OF(image, struct sim, image), name);

	if (found)
		*ret = (struct code_loop){ .code = found->function.code,
			                   .function = &found->function,
			                   .head = found->function.start,
			                   .marker = found->function.start };
	return found;
}

static bool image_holds(struct image *image, const struct code_loop *loop)
{
	return true;
}

/* The total is that of one entry. */
static bool image_progress(struct image *image, pid_t tid, const struct code_loop *code,
                           struct progress *ret)
{
	const struct sim_function *owner =
		CONTAINER_OF(code->function, struct sim_function, function);
	struct sim *sim = CONTAINER_OF(image, struct sim, image);

	FOREACH(loop, owner->loops, owner->n_loops) {
		const struct site *site = map_find(&sim->sites, (uintptr_t)loop->call);

		if (loop->head != code->head || !loop->call->counted || site->rounds == site->calls)
			continue;
		if (loop->call->unreadable_from && site->calls >= loop->call->unreadable_from)
			return false;
		*ret = (struct progress){ .rounds = site->calls,
			                  .from_start = true,
			                  .total = loop->call->repeat,
			                  .rounds_per_entry = loop->call->repeat };
		if (loop->call->doubles_from)
			ret->rounds += less_by(site->calls, loop->call->doubles_from);
		return true;
	}
	return false;
}

static bool image_locate(struct image *image, const struct function *function, uint64_t address,
                         struct source_line *ret)
{
	*ret = (struct source_line){ "simulated.c", 1 + (address - CODE_START) / SITE_SIZE };
	return true;
}

static double control_set_rate(struct control *control, double rate_hz, bool stacks)
{
	struct sim *sim = CONTAINER_OF(control, struct sim, control);

	sim->stacks = stacks;
	if (rate_hz != sim->totals.rate_hz) {
		sim->totals.rate_hz = rate_hz;
		sim_plan_sample(sim);
	}
	return rate_hz;
}

static struct marker_request *marker_find(struct control *control, uint64_t id)
{
	FOREACH(marker, CONTAINER_OF(control, struct sim, control)->markers, MARKERS_MAX)
		if (marker->address && marker->id == id)
			return marker;
	return NULL;
}

static int control_marker_set(struct control *control, const struct marker_request *request)
{
	struct sim *sim = CONTAINER_OF(control, struct sim, control);

	if (sim->config.no_breakpoints)
		return -EOPNOTSUPP;

	FOREACH(marker, sim->markers, MARKERS_MAX)
		if (!marker->address) {
			*marker = *request;
			return 0;
		}
	return -ENOSPC;
}

static int control_marker_extend(struct control *control, uint64_t id, uint32_t hits,
                                 uint64_t *ret_time_ns)
{
	struct marker_request *marker = marker_find(control, id);

	if (!marker)
		return -ENOENT;

	marker->hits += hits;
	*ret_time_ns = CONTAINER_OF(control, struct sim, control)->totals.now_ns;
	return 0;
}

/* Hits are always delivered at once. */
static void control_marker_wake(struct control *control, uint64_t id, bool wake)
{
}

static void control_marker_clear(struct control *control, uint64_t id)
{
	struct marker_request *marker = marker_find(control, id);

	if (marker)
		marker->address = 0;
}

static int control_advise(struct control *control, const struct advice_request *request,
                          const struct fetch *fetch)
{
	CONTAINER_OF(control, struct sim, control)->totals.advice++;
	return 0;
}

struct sim *sim_new(const struct sim_call *program, const struct sim_config *config)
{
	struct sim *sim = malloc(sizeof(*sim));

	assert(sim);
	*sim = (struct sim){
		.image = { .area_at = image_area_at,
		           .loops_at = image_loops_at,
		           .marker_named = image_marker_named,
		           .holds = image_holds,
		           .progress = image_progress,
		           .locate = image_locate },
		.control = { .set_rate = control_set_rate,
		             .marker_set = control_marker_set,
		             .marker_extend = control_marker_extend,
		             .marker_wake = control_marker_wake,
		             .marker_clear = control_marker_clear,
		             .advise = control_advise },
		.config = *config,
		.totals = { .now_ns = SIM_START_NS, .rate_hz = config->rate_hz },
		.program = program,
		.sites = MAP_OF(struct site),
		.stacks = true,
		.program_rng = { hash_pair(config->seed, 1) },
		.sampler_rng = { hash_pair(config->seed, 2) },
	};
	lay_out(sim, program, NULL);
	sim_plan_sample(sim);
	return sim;
}

void sim_free(struct sim *sim)
{
	if (sim)
		map_done(&sim->sites);
	free(sim);
}

struct image *sim_image(struct sim *sim)
{
	return &sim->image;
}

struct control *sim_control(struct sim *sim)
{
	return &sim->control;
}

const struct sim_totals *sim_totals(const struct sim *sim)
{
	return &sim->totals;
}
