/* SPDX-License-Identifier: MIT */

/*
 * An event holds the heaviest calls. The time of the others goes to their nearest caller that it
 * holds. A library passes work through many layers that do nothing else, and of such a chain only
 * the ends are told: the first says what was asked for, and the last what did it.
 */

#include "analysis/phase/tree.h"
#include "analysis/phase/calls.h"
#include "util/clock.h"

#define CALLS_TOLD_MAX 128
#define SHARE_MIN 0.004
#define FAULTS_PART 8

/* With this much text, escapes aside, an event stays within its limit. */
#define TEXT_SIZE (16 * KIB)

/* Events come as the CPU time doubles, within these bounds. */
#define NEWS_MIN_NS (2 * NS_PER_S)
#define NEWS_MAX_NS (60 * NS_PER_S)

#define USUAL_GAIN 1.05

struct call_time {
	uint64_t serial;
	uint64_t self_ns;
	double late_ns; /* each sample's weight, times the steps before it */
	uint64_t slow_ns;
	uint64_t fault_ns;
	uint64_t interpreter_ns;
	uint64_t collector_ns;
	uint64_t device_ns;
	struct event_subnormals subnormals;
	struct vote phase;

	/* Worked out for each event. */
	uint64_t total_ns;
	uint64_t total_fault_ns;
	unsigned heavy_callees;
	int64_t index; /* in the event, plus 1; negative where it is left out */
};

struct telling {
	struct call_tree *tree;
	struct image *image;
	uint64_t least_ns;
	uint64_t least_fault_ns; /* a leak may take next to none of the time */
	struct event_call calls[CALLS_TOLD_MAX];
	size_t n_calls;
	struct event_subnormals subnormals;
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

static void count_subnormals(struct call_time *time, const struct sample *sample, uint64_t steps)
{
	struct event_subnormals *subnormals = &time->subnormals;

	if (subnormals->seen == 0 && !sample->subnormal)
		return;
	if (subnormals->seen == 0)
		*subnormals =
			(struct event_subnormals){ .since = steps, .earlier_ns = time->self_ns };
	subnormals->later_ns += sample->weight_ns;
	subnormals->samples++;
	subnormals->seen += sample->subnormal;
}

static void add_sample(struct call_tree *tree, const struct sample *sample, double steps, bool slow)
{
	struct call_time *time = time_of(tree, sample->call);
	uint64_t ns = sample->weight_ns;

	count_subnormals(time, sample, (uint64_t)steps);
	time->self_ns += ns;
	time->late_ns += (double)ns * steps;
	time->slow_ns += slow * ns;
	time->fault_ns += sample->faulting * ns;
	time->interpreter_ns += (sample->interpreting && !sample->collecting) * ns;
	time->collector_ns += sample->collecting * ns;
	time->device_ns += sample->for_device * ns;
	vote_for(&time->phase, sample->phase);
	tree->cpu_ns += ns;
}

void call_tree_step(struct call_tree *tree, const struct step *step, struct image *image)
{
	double step_ns = (double)(step->end_ns - step->start_ns) / (double)step->count;
	bool slow;

	if (step->loop != tree->loop && step->index == 0)
		call_tree_done(tree);
	tree->times.value_size = sizeof(struct call_time);
	tree->loop = step->loop;
	tree->usual_ns = tree->usual_ns > 0 ? tree->usual_ns : step_ns;
	slow = step_ns > CALLS_SLOW_FACTOR * tree->usual_ns;
	tree->usual_ns *= step_ns > tree->usual_ns ? USUAL_GAIN : 1 / USUAL_GAIN;

	FOREACH(sample, step->samples, step->n_samples) {
		uint64_t ns = sample->weight_ns;

		tree->samples++;
		tree->squares += (double)ns * (double)ns;
		tree->all_ns += ns;
		tree->numeric_ns +=
			(sample->mix.scalar + sample->mix.vector > 0 && !sample->interpreting) * ns;
		tree->collector_ns += sample->collecting * ns;
		if (sample->call && add_path(tree, sample->call, image))
			add_sample(tree, sample, (double)tree->steps + (double)step->count / 2,
			           slow);
	}
	tree->steps += step->count;
	tree->slow_steps += slow * step->count;
}

bool call_tree_has_news(const struct call_tree *tree)
{
	return tree->all_ns - tree->told_ns >= CLAMP(tree->told_ns, NEWS_MIN_NS, NEWS_MAX_NS);
}

/* Returns the time in page faults. */
static uint64_t add_up(struct call_tree *tree)
{
	uint64_t fault_ns = 0;

	MAP_FOREACH(struct call_time, time, &tree->times)
		time->total_ns = time->total_fault_ns = 0;
	MAP_FOREACH(struct call_time, time, &tree->times) {
		fault_ns += time->fault_ns;
		for (const struct call *call = call_of(time); call && time->self_ns;
		     call = call->caller) {
			struct call_time *caller = time_of(tree, call);

			caller->total_ns += time->self_ns;
			caller->total_fault_ns += time->fault_ns;
		}
	}
	return fault_ns;
}

static bool is_heavy(const struct telling *telling, const struct call_time *time)
{
	return time && (time->total_ns >= telling->least_ns ||
	                (time->total_fault_ns >= telling->least_fault_ns &&
	                 function_is_own(call_of(time)->function)));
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

static void add_time(struct telling *telling, const struct call_time *time, int64_t index)
{
	struct event_call *call = &telling->calls[index];

	call->cpu_ns += time->self_ns;
	call->late_ns += (uint64_t)(time->late_ns / (double)telling->tree->steps);
	call->slow_ns += time->slow_ns;
	call->fault_ns += time->fault_ns;
	call->interpreter_ns += time->interpreter_ns;
	call->collector_ns += time->collector_ns;
	call->device_ns += time->device_ns;
	if (time->subnormals.seen > telling->subnormals.seen) {
		telling->subnormals = time->subnormals;
		telling->subnormals.call = index;
	}
}

void call_tree_emit(struct call_tree *tree, struct image *image, const struct event_sink *sink)
{
	CLEANUP(freep) struct telling *telling = NULL;
	CLEANUP(freep) struct call_time **times = NULL;
	struct event event = { .type = EVENT_CALLS };
	size_t n = 0;

	if (tree->all_ns == tree->told_ns || !(telling = calloc(1, sizeof(*telling))) ||
	    !(times = calloc(tree->times.count + 1, sizeof(*times))))
		return;

	telling->tree = tree;
	telling->image = image;
	telling->least_ns = (uint64_t)(SHARE_MIN * (double)tree->cpu_ns) + 1;
	telling->least_fault_ns = add_up(tree) / FAULTS_PART + 1;
	while (choose(telling) > CALLS_TOLD_MAX) {
		telling->least_ns += telling->least_ns / 2 + 1;
		telling->least_fault_ns += telling->least_fault_ns / 2 + 1;
	}

	/* The table's order goes by addresses, which a replay would not have. */
	MAP_FOREACH(struct call_time, time, &tree->times)
		times[n++] = time;
	qsort(times, n, sizeof(*times), compare_times);
	FOREACH(time, times, n) {
		int64_t index = tell(telling, call_of(*time));

		if (index >= 0)
			add_time(telling, *time, index);
	}

	tree->told_ns = tree->all_ns;
	event.calls = (struct event_calls){
		.loop = tree->loop,
		.steps = tree->steps,
		.samples = tree->samples,
		.slow_steps = tree->slow_steps,
		.sample_ns = (uint64_t)(tree->squares / (double)tree->all_ns),
		.cpu_ns = tree->all_ns,
		.numeric_ns = tree->numeric_ns,
		.collector_ns = tree->collector_ns,
		.subnormals = telling->subnormals.seen ? &telling->subnormals : NULL,
		.calls = telling->calls,
		.n_calls = telling->n_calls,
	};
	event_emit(sink, &event);
}
