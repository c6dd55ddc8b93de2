/* SPDX-License-Identifier: MIT */
#include "analysis/health/look.h"
#include "util/array.h"
#include "util/clock.h"

#define THREADS_MAX 16384

/* Without steps, threads lead that have had this part of the busiest one's CPU time. */
#define LEADING_PART 10
#define LEADING_CPU_MIN_NS (50 * NS_PER_MS)

static void sighting_done(struct sighting *sighting)
{
	free((char *)sighting->thread.name);
	free((char *)sighting->thread.path);
	free(sighting->frames);
}

void look_done(struct look *look)
{
	FOREACH(sighting, look->threads, look->n_threads)
		sighting_done(sighting);
	free(look->threads);
	map_done(&look->by_tid);
	map_done(&look->processes);
	*look = (struct look){ 0 };
}

void look_record(struct look *look, const struct record *record)
{
	struct sighting sighting = { record->pid, record->tid, .thread = record->thread };
	size_t *index;

	if (record->pid == 0)
		look->listed_ns = record->time_ns;
	if (look->listed_ns || look->n_threads == THREADS_MAX ||
	    ARRAY_RESERVE(look->threads, look->capacity, look->n_threads + 1) < 0)
		return;

	look->by_tid.value_size = sizeof(*index);
	index = map_ensure(&look->by_tid, record->tid);
	if (!index)
		return;

	sighting.thread.name = record->thread.name ? strdup(record->thread.name) : NULL;
	sighting.thread.path = record->thread.path ? strdup(record->thread.path) : NULL;
	*index = look->n_threads++;
	look->threads[*index] = sighting;
}

static void take_frames(struct sighting *sighting, const struct frame *frames, size_t depth)
{
	struct frame *copy = malloc(depth * sizeof(*copy));

	if (!copy)
		return;
	for (size_t i = 0; i < depth; i++)
		copy[i] = (struct frame){ frames[i].function, less_by(frames[i].ip, i > 0), 0 };
	free(sighting->frames);
	sighting->frames = copy;
	sighting->depth = depth;
}

/* Keeps the outer frames, up to the first function in which the two have gone separate ways. */
static void keep_common(struct sighting *sighting, const struct stack *stack)
{
	size_t n = 0;

	while (n < MIN(sighting->depth, stack->depth)) {
		const struct frame *kept = &sighting->frames[sighting->depth - 1 - n];
		const struct frame *other = &stack->frames[stack->depth - 1 - n];

		if (kept->function != other->function)
			break;
		n++;
		if (kept->ip + 1 != other->ip)
			break;
	}
	if (n == 0)
		return;
	memmove(sighting->frames, sighting->frames + sighting->depth - n, n * sizeof(struct frame));
	sighting->depth = n;
}

static bool has_interpreted(const struct frame *frames, size_t depth)
{
	FOREACH(frame, frames, depth)
		if (frame->function->interpreted)
			return true;
	return false;
}

/* An interpreter's frames come only once a first sample has shown that there is one. */
static bool says_more(const struct stack *stack, const struct sighting *sighting)
{
	bool interpreted = has_interpreted(stack->frames, stack->depth);

	if (interpreted != has_interpreted(sighting->frames, sighting->depth))
		return interpreted;
	return !sighting->complete && (stack->complete || stack->depth >= sighting->depth);
}

void look_sample(struct look *look, const struct sample *sample, const struct stack *stack)
{
	const size_t *index = map_find(&look->by_tid, sample->tid);
	struct sighting *sighting = index ? &look->threads[*index] : NULL;

	if (!sighting || sample->memory_only ||
	    sample->inspected == (sighting->thread.state == THREAD_RUNNING))
		return;

	if (!stack || stack->depth == 0) {
		if (sighting->depth == 0)
			take_frames(sighting, &(struct frame){ sample->function, sample->ip, 0 },
			            1);
		return;
	}

	sighting->samples++;
	sighting->spinning += sample->spinning;
	if (says_more(stack, sighting)) {
		take_frames(sighting, stack->frames, stack->depth);
		sighting->complete = stack->complete;
	} else if (sighting->complete && stack->complete) {
		keep_common(sighting, stack);
	}
}

void look_add_process(struct look *look, pid_t pid, const struct condition *condition)
{
	struct condition *slot;

	look->processes.value_size = sizeof(*slot);
	slot = map_ensure(&look->processes, pid);
	if (slot)
		*slot = *condition;
}

static void drop_orphans(struct look *look)
{
	size_t kept = 0;

	FOREACH(sighting, look->threads, look->n_threads) {
		size_t *index = map_find(&look->by_tid, sighting->tid);

		if (index && look_process(look, sighting->pid)) {
			*index = kept;
			look->threads[kept++] = *sighting;
		} else {
			map_remove(&look->by_tid, sighting->tid);
			sighting_done(sighting);
		}
	}
	look->n_threads = kept;
}

/* So a launcher does not lead, however it waits. */
static void lead_by_cpu_time(struct look *look)
{
	struct sighting *first = NULL;
	uint64_t most_ns = 0;

	FOREACH(sighting, look->threads, look->n_threads)
		most_ns = MAX(most_ns, sighting->thread.cpu_ns);
	FOREACH(sighting, look->threads, look->n_threads) {
		first = first && first->pid == sighting->pid ? first : sighting;
		sighting->leads =
			sighting->thread.cpu_ns >= MAX(most_ns / LEADING_PART, LEADING_CPU_MIN_NS);
		first->leads |= sighting->leads || most_ns < LEADING_CPU_MIN_NS;
	}
}

void look_settle(struct look *look)
{
	bool stepped = false;

	drop_orphans(look);
	FOREACH(sighting, look->threads, look->n_threads) {
		sighting->leads = look_process(look, sighting->pid)->leader == sighting->tid;
		stepped |= sighting->leads;
	}
	if (!stepped)
		lead_by_cpu_time(look);
}

void look_forget(struct look *look, pid_t pid)
{
	map_remove(&look->processes, pid);
	drop_orphans(look);
}

bool look_is_sampled(const struct look *look, unsigned samples)
{
	FOREACH(sighting, look->threads, look->n_threads)
		if (sighting->thread.state == THREAD_RUNNING && sighting->samples < samples)
			return false;
	return true;
}
