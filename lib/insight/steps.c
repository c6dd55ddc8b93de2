/* SPDX-License-Identifier: MIT */

/* The steps of a loop, packed so that a million of them with their phases take about 120 MB. */

#include "insight/process.h"
#include "util/array.h"
#include "util/hash.h"
#include <errno.h>

#define STEPS_ALL_RANKS (2 * MIB)

/* Adds time to a phase of the step whose parts are the last of the loop. */
static int add_part(struct run_loop *loop, struct run_step *step, uint32_t phase, double ns)
{
	FOREACH(part, run_step_parts(loop, step), step->n_parts) {
		if (part->phase == phase) {
			part->ns += ns / step->count;
			return 0;
		}
	}
	if (step->n_parts == UINT16_MAX || loop->n_parts == UINT32_MAX ||
	    ARRAY_RESERVE(loop->parts, loop->parts_capacity, loop->n_parts + 1) < 0)
		return -ENOMEM;

	if (step->n_parts++ == 0)
		step->first_part = loop->n_parts;
	loop->parts[loop->n_parts++] = (struct run_part){ phase, ns / step->count };
	return 0;
}

static void drop_older_half(struct run_loop *loop)
{
	size_t steps = loop->n_steps / 2, parts = loop->n_parts;

	loop->n_steps -= steps;
	loop->n_settled = less_by(loop->n_settled, steps);
	memmove(loop->steps, loop->steps + steps, loop->n_steps * sizeof(*loop->steps));

	FOREACH(step, loop->steps, loop->n_steps)
		if (step->n_parts > 0)
			parts = MIN(parts, step->first_part);
	if (parts == 0)
		return;
	FOREACH(step, loop->steps, loop->n_steps)
		step->first_part = less_by(step->first_part, parts);
	loop->n_parts -= parts;
	memmove(loop->parts, loop->parts + parts, loop->n_parts * sizeof(*loop->parts));
}

/* By a hash, since every second step could be the one with a rebuild. */
static bool survives(const struct run_loop *loop, const struct run_step *step)
{
	return (hash_pair(step->start_ns, step->index) & ((UINT64_C(1) << loop->thinnings) - 1)) ==
	       0;
}

static int thin(struct run_loop *loop)
{
	struct run_part *parts = calloc(loop->n_parts + 1, sizeof(*parts));
	size_t n_steps = 0, n_parts = 0;

	if (!parts)
		return -ENOMEM;
	loop->thinnings = MIN(loop->thinnings + 1, 63);
	FOREACH(step, loop->steps, loop->n_steps) {
		if (!survives(loop, step))
			continue;
		FOREACH(part, run_step_parts(loop, step), step->n_parts)
			parts[n_parts++] = *part;
		step->first_part = n_parts - step->n_parts;
		loop->steps[n_steps++] = *step;
	}
	free(loop->parts);
	loop->parts = parts;
	loop->parts_capacity = loop->n_parts + 1;
	loop->n_parts = n_parts;
	loop->n_steps = n_steps;
	loop->n_settled = 0;
	return 0;
}

/* The latest step tells how far the loop has come, so it is left out only when the next is there.
 */
static int make_room(struct run_loop *loop, const struct run_process *process,
                     const struct run *run)
{
	size_t most = run_process_allowance(process, run->max_steps ?: SIZE_MAX, STEPS_ALL_RANKS);

	if (loop->n_steps > 0 && !survives(loop, &loop->steps[loop->n_steps - 1])) {
		const struct run_step *last = &loop->steps[loop->n_steps - 1];

		if (last->first_part + last->n_parts == loop->n_parts)
			loop->n_parts = last->first_part;
		loop->n_steps--;
		loop->n_settled = MIN(loop->n_settled, loop->n_steps);
	}
	if (loop->n_steps >= most) {
		if (most == run->max_steps && !run->thins)
			drop_older_half(loop);
		else if (thin(loop) < 0)
			return -ENOMEM;
	}
	return ARRAY_RESERVE(loop->steps, loop->steps_capacity, loop->n_steps + 1);
}

enum accounting run_usage_values(const struct event_usage *usage, uint64_t ret[USAGE_KINDS])
{
	if (!usage || usage->accounting == ACCOUNTING_NONE ||
	    !(usage->user_ns || usage->system_ns || usage->runqueue_ns || usage->blocked_ns)) {
		memset(ret, 0, USAGE_KINDS * sizeof(*ret));
		return ACCOUNTING_NONE;
	}

	const uint64_t values[USAGE_KINDS] = {
		usage->user_ns,    usage->system_ns,   usage->runqueue_ns,  usage->blocked_ns,
		usage->spin_ns,    usage->cpu_ns,      usage->minor_faults, usage->major_faults,
		usage->read_bytes, usage->write_bytes, usage->throttled_ns, usage->device_ns,
	};

	memcpy(ret, values, sizeof(values));
	return usage->accounting ?: ACCOUNTING_COARSE;
}

int run_loop_add_step(struct run_loop *loop, struct run_process *process,
                      const struct event_iteration *iteration, const struct run *run)
{
	struct run_step step = {
		.index = iteration->index,
		.start_ns = iteration->start_ns,
		.end_ns = iteration->end_ns,
		.count = CLAMP(iteration->count, 1, UINT32_MAX),
		.exact = iteration->exact,
		.late = iteration->late,
	};
	uint64_t usage[USAGE_KINDS];

	if (step.end_ns <= step.start_ns)
		return 0;
	if (make_room(loop, process, run) < 0)
		return -ENOMEM;

	step.accounting = run_usage_values(iteration->usage, usage);
	for (size_t i = 0; i < USAGE_KINDS; i++)
		step.usage[i] = (double)usage[i] / step.count;
	if (step.accounting >= ACCOUNTING_COARSE)
		step.stopped_ns =
			(double)MIN(iteration->usage->stopped_ns,
		                    MIN(usage[USAGE_BLOCKED_NS], step.end_ns - step.start_ns - 1)) /
			step.count;
	FOREACH(time, iteration->phases, iteration->n_phases) {
		int phase = run_process_phase(process, time->phase, NULL);

		if (phase < 0 || add_part(loop, &step, phase, time->duration_ns) < 0)
			return -ENOMEM;
		process->has_own_parts = true;
	}

	if (loop->n_steps > 0 && step.start_ns < loop->steps[loop->n_steps - 1].start_ns)
		loop->unsorted = true;
	else if (iteration->done || !loop->done || !loop->about->total)
		loop->done = iteration->done;
	else
		loop->done += step.count; /* the count stands, and was not read for this step */
	if (loop->main) {
		loop->main_ns += step.end_ns - step.start_ns;
		loop->main_end_ns = MAX(loop->main_end_ns, step.end_ns);
	}
	loop->steps[loop->n_steps++] = step;
	loop->iterations += step.count;
	loop->total_ns += step.end_ns - step.start_ns;
	return 0;
}

static int add_parts_from_spans(struct run_loop *loop, struct run_step *step,
                                const struct run_process *process)
{
	size_t low = 0, high = process->n_spans;

	while (high - low > 1) { /* finds the last span that starts by the step's start */
		size_t middle = low + (high - low) / 2;

		*(process->spans[middle].start_ns <= step->start_ns ? &low : &high) = middle;
	}
	for (size_t i = low; i < process->n_spans && process->spans[i].start_ns < step->end_ns;
	     i++) {
		const struct run_span *span = &process->spans[i];
		double start_ns = (double)less_by(span->start_ns, step->start_ns) -
		                  (double)less_by(step->start_ns, span->start_ns);
		double ns =
			MIN(start_ns + span->ns, step->end_ns - step->start_ns) - MAX(start_ns, 0);

		/* A span's length is rounded, so it may reach a sliver into the next step. */
		if (ns > 1e-6 * span->ns && add_part(loop, step, span->phase, ns) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int compare_steps(const void *a, const void *b)
{
	return COMPARE(((const struct run_step *)a)->start_ns,
	               ((const struct run_step *)b)->start_ns);
}

int run_loop_settle(struct run_loop *loop, const struct run_process *process, uint64_t until_ns)
{
	if (loop->unsorted) {
		qsort(loop->steps, loop->n_steps, sizeof(*loop->steps), compare_steps);
		loop->unsorted = false;
		loop->n_settled = 0;
	}
	if (process->has_own_parts)
		return 0;

	for (; loop->n_settled < loop->n_steps; loop->n_settled++) {
		struct run_step *step = &loop->steps[loop->n_settled];

		if (step->end_ns > until_ns)
			break;
		if (step->n_parts == 0 && add_parts_from_spans(loop, step, process) < 0)
			return -ENOMEM;
	}
	return 0;
}
