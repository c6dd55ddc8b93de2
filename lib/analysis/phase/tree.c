/* SPDX-License-Identifier: MIT */

/*
 * An event holds the heaviest calls. The time of the others goes to their nearest caller that it
 * holds. A library passes work through many layers that do nothing else, and of such a chain only
 * the ends are told: the first says what was asked for, and the last what did it.
 */

#include "analysis/phase/tree.h"
#include "analysis/phase/calls.h"
#include "util/clock.h"

#define CALLS_TOLD_MAX 160
#define SHARE_MIN 0.004

/* With this much text, escapes aside, an event stays within its limit. */
#define TEXT_SIZE (24 * KIB)

/* Events come as the CPU time doubles, within these bounds. */
#define NEWS_MIN_NS (2 * NS_PER_S)
#define NEWS_MAX_NS (60 * NS_PER_S)

struct call_time {
	uint64_t serial;
	uint64_t self_ns;
	struct vote phase;

	/* Worked out for each event. */
	uint64_t total_ns;
	unsigned heavy_callees;
	int64_t index; /* in the event, plus 1; negative where it is left out */
};

struct telling {
	struct call_tree *tree;
	struct image *image;
	uint64_t least_ns;
	struct event_call calls[CALLS_TOLD_MAX];
	size_t n_calls;
	char text[TEXT_SIZE];
	size_t text_size;
};

void call_tree_done(struct call_tree *tree)
{
	map_done(&tree->times);
	*tree = (struct call_tree){ 0 };
}

static const struct call *call_of(const struct call_time *time)
{
	return (const struct call *)map_key(time);
}

static struct call_time *time_of(const struct call_tree *tree, const struct call *call)
{
	return call ? map_find(&tree->times, (uintptr_t)call) : NULL;
}

/* Python's lines lie in the process, so they are looked up once while it lives. */
static bool add_path(struct call_tree *tree, const struct call *call, struct image *image)
{
	struct call_time *time;

	if (!call || time_of(tree, call))
		return true;
	if (call->function->interpreted)
		image->locate(image, call->function, call->function->start,
		              &(struct source_line){ 0 });
	time = add_path(tree, call->caller, image) ? map_ensure(&tree->times, (uintptr_t)call)
	                                           : NULL;
	if (time)
		time->serial = tree->times.count;
	return time;
}

void call_tree_step(struct call_tree *tree, const struct step *step, struct image *image)
{
	if (step->loop != tree->loop && step->index == 0)
		call_tree_done(tree);
	tree->times.value_size = sizeof(struct call_time);
	tree->loop = step->loop;
	tree->steps += step->count;

	FOREACH(sample, step->samples, step->n_samples) {
		struct call_time *time;

		if (!sample->call || !add_path(tree, sample->call, image))
			continue;
		time = time_of(tree, sample->call);
		time->self_ns += sample->weight_ns;
		vote_for(&time->phase, sample->phase);
		tree->cpu_ns += sample->weight_ns;
		tree->samples++;
	}
}

bool call_tree_has_news(const struct call_tree *tree)
{
	return tree->cpu_ns - tree->told_ns >= CLAMP(tree->told_ns, NEWS_MIN_NS, NEWS_MAX_NS);
}

static void add_up(struct call_tree *tree)
{
	MAP_FOREACH(struct call_time, time, &tree->times)
		time->total_ns = 0;
	MAP_FOREACH(struct call_time, time, &tree->times)
		for (const struct call *call = call_of(time); call && time->self_ns;
		     call = call->caller)
			time_of(tree, call)->total_ns += time->self_ns;
}

static bool is_heavy(const struct telling *telling, const struct call_time *time)
{
	return time && time->total_ns >= telling->least_ns;
}

static bool only_passes_on(const struct telling *telling, const struct call *call)
{
	const struct call_time *time = time_of(telling->tree, call);

	return time && time->heavy_callees == 1 && time->self_ns < telling->least_ns &&
	       !call->function->interpreted && !function_is_own(call->function);
}

/* Returns how many are to be told. */
static size_t choose(struct telling *telling)
{
	struct call_tree *tree = telling->tree;
	size_t n = 0;

	MAP_FOREACH(struct call_time, time, &tree->times)
		time->heavy_callees = 0;
	MAP_FOREACH(struct call_time, time, &tree->times)
		if (is_heavy(telling, time) && call_of(time)->caller)
			time_of(tree, call_of(time)->caller)->heavy_callees++;
	MAP_FOREACH(struct call_time, time, &tree->times) {
		const struct call *call = call_of(time);
		bool told = is_heavy(telling, time) && !(only_passes_on(telling, call) &&
		                                         only_passes_on(telling, call->caller));

		time->index = told ? 0 : -1;
		n += told;
	}
	return n;
}

static const char *keep_text(struct telling *telling, const char *text)
{
	size_t size = strlen(text) + 1;

	if (size > TEXT_SIZE - telling->text_size)
		return NULL;
	telling->text_size += size;
	return memcpy(telling->text + telling->text_size - size, text, size);
}

static uint64_t locate(struct telling *telling, const struct call *call, struct vote address,
                       struct event_call *told)
{
	struct source_line source;

	if (!address.value ||
	    !telling->image->locate(telling->image, call->function, address.value, &source))
		return 0;
	if (!told->file)
		told->file = keep_text(telling, source.file);
	return streq(told->file, source.file) ? source.line : 0;
}

/* The index of a call, or of its nearest caller that is told. Callers come first. */
static int64_t tell(struct telling *telling, const struct call *call)
{
	struct call_time *time = time_of(telling->tree, call);
	struct event_call *told;
	int64_t parent;

	if (!time || time->index > 0)
		return time ? time->index - 1 : -1;
	parent = tell(telling, call->caller);
	if (time->index < 0)
		return parent;

	told = &telling->calls[telling->n_calls];
	*told = (struct event_call){
		.parent = parent,
		.function = keep_text(telling, call->function->name),
		.interpreted = call->function->interpreted,
		.own = function_is_own(call->function),
		.phase = time->phase.value,
	};
	told->line = locate(telling, call, call->spot, told);
	if (parent >= 0 && time_of(telling->tree, call->caller)->index > 0)
		told->call_line =
			locate(telling, call->caller, call->site, &telling->calls[parent]);
	time->index = (int64_t)++telling->n_calls;
	return time->index - 1;
}

static int compare_times(const void *left, const void *right)
{
	const struct call_time *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->serial, b->serial);
}

void call_tree_emit(struct call_tree *tree, struct image *image, const struct event_sink *sink)
{
	CLEANUP(freep) struct telling *telling = NULL;
	CLEANUP(freep) struct call_time **times = NULL;
	size_t n = 0;

	if (tree->cpu_ns == tree->told_ns || !(telling = calloc(1, sizeof(*telling))) ||
	    !(times = calloc(tree->times.count, sizeof(*times))))
		return;

	telling->tree = tree;
	telling->image = image;
	telling->least_ns = (uint64_t)(SHARE_MIN * (double)tree->cpu_ns) + 1;
	add_up(tree);
	while (choose(telling) > CALLS_TOLD_MAX)
		telling->least_ns += telling->least_ns / 2 + 1;

	/* The table's order goes by addresses, which a replay would not have. */
	MAP_FOREACH(struct call_time, time, &tree->times)
		times[n++] = time;
	qsort(times, n, sizeof(*times), compare_times);
	FOREACH(time, times, n) {
		int64_t index = tell(telling, call_of(*time));

		if (index >= 0)
			telling->calls[index].cpu_ns += (*time)->self_ns;
	}

	tree->told_ns = tree->cpu_ns;
	event_emit(sink, &(struct event){ .type = EVENT_CALLS,
	                                  .calls = { tree->loop, tree->steps, tree->samples,
	                                             telling->calls, telling->n_calls } });
}
