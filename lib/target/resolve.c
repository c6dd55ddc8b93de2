/* SPDX-License-Identifier: MIT */
#include "target/resolve.h"
#include "target/python/python.h"
#include "target/unwind.h"
#include "util/hash.h"

static const struct function kernel_code = { .code = 3, .name = "kernel" };

/* The code around a sample. */
struct window {
	uint64_t words[2 * DECODE_REACH / sizeof(uint64_t)];
	size_t size;
	size_t at;
};

static bool read_window(struct space *space, const struct place *place, uint64_t ip,
                        struct window *window)
{
	uint64_t start = MAX(MAX(place->start, place->function->start), less_by(ip, DECODE_REACH));
	size_t size = ip - start + MIN(place->end - ip, DECODE_REACH);
	ssize_t n;

	memset(window->words, 0, sizeof(window->words));
	if (place->site)
		n = binary_read(place->module->binary, start - place->module->bias, window->words,
		                size);
	else
		n = space_read(space, start, window->words, size);
	window->size = MAX(n, 0);
	window->at = ip - start;
	return window->at < window->size;
}

static uint64_t hash_window(const struct window *window)
{
	uint64_t hash = hash_pair(window->size, window->at);

	FOREACH(word, window->words, ELEMENTSOF(window->words))
		hash = hash_u64(hash + *word);
	return hash;
}

/* Code outside binaries may be rewritten at any time, so its plan goes by its bytes. */
static const struct plan *find_plan(struct space *space, const struct place *place, uint64_t ip)
{
	struct window window;
	struct plan *plan;
	uint64_t key;

	if (place->site) {
		if (!place->module->binary->decodable)
			return NULL;
		key = place->module->binary->key + ip - place->module->bias;
	} else {
		if (place->end == 0 || !space->reader || !read_window(space, place, ip, &window))
			return NULL;
		key = hash_window(&window);
	}

	plan = map_find(&space->catalog->plans, key);
	if (plan)
		return plan;

	plan = catalog_add_plan(space->catalog, key);
	if (plan && (!place->site || read_window(space, place, ip, &window)))
		decode_plan_cached(space->catalog->instructions,
		                   (struct code){ (const uint8_t *)window.words, window.size },
		                   window.at, plan);
	return plan;
}

static void add_precise_access(const struct record_sample *raw, struct sample *sample)
{
	sample->accesses[sample->n_accesses++] = (struct access){
		.address = raw->address,
		.site = hash_u64(sample->code),
		.latency_cycles = MIN(raw->latency_cycles, UINT16_MAX),
		.read = !raw->store,
		.write = raw->store,
		.precise = true,
		.level = raw->level,
	};
}

bool resolve_sample(struct space *space, const struct record *record, struct sample *ret,
                    struct stack *ret_stack)
{
	const struct record_sample *raw = &record->sample;
	bool has_stack = raw->registers && raw->stack_size > 0;
	const struct plan *plan;
	struct place place;

	space_note_sample(space, raw->ip, record->time_ns);
	place = space_place(space, raw->ip, false);
	*ret = (struct sample){
		.time_ns = record->time_ns,
		.ip = raw->ip,
		.code = place.code,
		.function = raw->kernel && place.end == 0 ? &kernel_code : place.function,
		.tid = record->tid,
		.weight_ns = raw->memory_only ? 0 : MIN(raw->period_ns, UINT32_MAX),
		.kernel = raw->kernel,
		.memory_only = raw->memory_only,
		.asleep = raw->asleep,
		.spinning = place.function->role == FUNCTION_SPIN,
	};

	plan = raw->memory_only || raw->asleep ? NULL : find_plan(space, &place, raw->ip);
	if (plan) {
		ret->mix = plan->mix;
		ret->spinning |= plan->spins;
		ret->copying = plan->copies;
	}
	if (raw->kernel)
		ret->copying = !raw->not_copying;
	if (raw->has_address && raw->address != 0)
		add_precise_access(raw, ret);
	else if (plan && raw->registers)
		plan_run(plan, raw->registers, ret);

	FOREACH(branch, raw->branches, raw->n_branches)
		if (branch->from != 0 && ret->n_branches < SAMPLE_BRANCHES_MAX)
			ret->branches[ret->n_branches++] =
				hash_u64(space_code(space, branch->from));
	for (size_t i = 0; i < MIN(raw->n_counters, RECORD_COUNTERS_MAX); i++)
		ret->counters[i] = raw->counters[i];

	if (has_stack)
		ret->spinning |= unwind(space, raw, ret_stack);
	python_resolve(space, record, ret, has_stack ? ret_stack : NULL);
	return has_stack;
}
