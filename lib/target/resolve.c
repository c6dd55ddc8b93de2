/* SPDX-License-Identifier: MIT */
#include "target/resolve.h"
#include "model/device.h"
#include "target/python/python.h"
#include "target/role.h"
#include "target/unwind.h"
#include "util/clock.h"
#include "util/hash.h"
#include <math.h>

static const struct function kernel_code = { .code = 3, .name = "kernel" };

/* At higher rates, samples go without a look at their operands. */
#define OPERANDS_EVERY_NS NS_PER_MS

/* Where glibc keeps the id of the thread that holds a pthread_mutex_t. */
#define MUTEX_OWNER_OFFSET 8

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

/* An address that rests on an unsaved register shows by changing with it. */
static void add_decoded_accesses(const struct plan *plan, const struct record_sample *raw,
                                 struct sample *sample)
{
	uint64_t registers[RECORD_REGISTERS];
	struct sample other;
	size_t n = 0;

	if (!raw->unsaved) {
		plan_run(plan, raw->registers, sample);
		return;
	}
	for (size_t i = 0; i < RECORD_REGISTERS; i++)
		registers[i] = raw->unsaved >> i & 1 ? i << 12 : raw->registers[i];
	other = *sample;
	plan_run(plan, registers, &other);
	plan_run(plan, raw->registers, sample);
	FOREACH(access, sample->accesses, sample->n_accesses)
		FOREACH(second, other.accesses, other.n_accesses)
			if (second->address == access->address && second->site == access->site) {
				sample->accesses[n++] = *access;
				break;
			}
	sample->n_accesses = n;
}

/* The value is read late, so only one in an array counts: a variable's place is soon another's. */
static bool has_subnormal(struct space *space, const struct sample *sample)
{
	unsigned arithmetic = sample->mix.scalar + sample->mix.vector;
	bool single = sample->mix.singles > 0;
	union {
		float single;
		double twice;
	} value;
	ssize_t size = single ? sizeof(value.single) : sizeof(value.twice);

	if (arithmetic == 0 || (single && sample->mix.singles != arithmetic))
		return false;

	FOREACH(access, sample->accesses, sample->n_accesses)
		if (access->real && access->stride != ACCESS_STRIDE_UNKNOWN && access->size >= size)
			return space_read(space, access->address, &value, size) == size &&
			       (single ? fpclassify(value.single) : fpclassify(value.twice)) ==
			               FP_SUBNORMAL;
	return false;
}

static void note_device(struct sample *sample, const struct stack *stack)
{
	struct device_call call = device_call_of(stack->frames, stack->depth, stack->complete);

	sample->for_device = call.own_thread || call.waits || (call.entry && sample->spinning);
	sample->spinning |= call.waits;
}

bool resolve_sample(struct space *space, const struct record *record, struct sample *ret,
                    struct stack *ret_stack)
{
	const struct record_sample *raw = &record->sample;
	bool has_stack = raw->registers && raw->stack_size > 0;
	size_t n_branches = record_branches_are_stale(raw) ? 0 : raw->n_branches;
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
		.collecting = place.function->role == FUNCTION_COLLECTOR,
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
		add_decoded_accesses(plan, raw, ret);

	FOREACH(branch, raw->branches, n_branches)
		if (branch->from != 0 && ret->n_branches < SAMPLE_BRANCHES_MAX)
			ret->branches[ret->n_branches++] =
				hash_u64(space_code(space, branch->from));
	for (size_t i = 0; i < MIN(raw->n_counters, RECORD_COUNTERS_MAX); i++)
		ret->counters[i] = raw->counters[i];

	if (has_stack) {
		ret->spinning |= unwind(space, raw, ret_stack);
		note_device(ret, ret_stack);
	}
	FOREACH(frame, ret_stack->frames, has_stack ? ret_stack->depth : 0)
		ret->collecting |= frame->function->role == FUNCTION_COLLECTOR;
	ret->subnormal =
		!raw->kernel && ret->weight_ns >= OPERANDS_EVERY_NS && has_subnormal(space, ret);
	python_resolve(space, record, ret, has_stack ? ret_stack : NULL);
	if (ret->collecting)
		ret->function = &collector_code;
	return has_stack;
}

static pid_t find_lock_holder(struct space *space, uint64_t futex, const struct stack *stack)
{
	pid_t owner;

	for (size_t i = 0; i < stack->depth && stack->frames[i].function->system; i++)
		if (strstr(stack->frames[i].function->name, "pthread_mutex_") &&
		    space_read(space, futex + MUTEX_OWNER_OFFSET, &owner, sizeof(owner)) ==
		            sizeof(owner))
			return owner;
	return 0;
}

void resolve_thread(struct space *space, struct record *record, struct sample *ret,
                    struct stack *ret_stack)
{
	struct record_thread *thread = &record->thread;

	space_note_sample(space, thread->ip, record->time_ns);
	unwind_blocked(space, thread, ret_stack);
	*ret = (struct sample){
		.time_ns = record->time_ns,
		.ip = thread->ip,
		.function = ret_stack->frames[0].function,
		.tid = record->tid,
		.inspected = true,
	};
	if (thread->futex)
		thread->holder = find_lock_holder(space, thread->futex, ret_stack);
	python_inspect(space, record, ret_stack);
}
