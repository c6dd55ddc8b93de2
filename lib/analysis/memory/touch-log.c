/* SPDX-License-Identifier: MIT */
#include "analysis/memory/touch-log.h"
#include "analysis/phase/calls.h"
#include "util/array.h"
#include "util/hash.h"

/*
 * The samples taken from a step. The first steps give many, so that extents are known early. Later
 * ones give few, so that the log spans several turns of a rotation.
 */
#define STEP_SAMPLES_MIN 48
#define STEP_SAMPLES_MAX (TOUCH_LOG_TURNOVER / SAMPLE_ACCESSES_MAX)

/* In a tight loop on a core of today. It may be off threefold. */
#define INSTRUCTIONS_PER_NS 8.0F

void touch_log_done(struct touch_log *recent)
{
	free(recent->touches);
	*recent = (struct touch_log){ .origins = recent->origins };
}

static void forget_oldest(struct touch_log *recent)
{
	uint64_t first = recent->serial - recent->n_touches + TOUCH_LOG_TURNOVER;
	size_t n = 0;

	FOREACH(touch, recent->touches, recent->n_touches)
		if (touch->serial >= first)
			recent->touches[n++] = *touch;
	recent->n_touches = n;
}

/* Neighbouring operands of one sample are one observation, and would pass for a dense spot. */
static struct touch *find_twin(struct touch *touches, size_t n, uint64_t address)
{
	FOREACH(touch, touches, n)
		if (address - touch->address + PAGE_BYTES < 2 * PAGE_BYTES)
			return touch;
	return NULL;
}

static void add_sample(struct touch_log *recent, const struct step *step,
                       const struct sample *sample, const struct move *moves, float thinning)
{
	struct touch *touches = recent->touches + recent->n_touches;
	uint64_t elapsed_ns = less_by(MIN(sample->time_ns, step->end_ns), step->start_ns);
	double at = (double)elapsed_ns * step->count / (less_by(step->end_ns, step->start_ns) + 1);
	float operands_per_ns = sample->kernel ? 0
	                                       : INSTRUCTIONS_PER_NS * (float)sample->mix.memory /
	                                                 (float)MAX(sample->mix.total, 1);
	size_t n = 0;

	for (size_t i = 0; i < sample->n_accesses; i++) {
		const struct access *access = &sample->accesses[i];
		struct touch *touch = find_twin(touches, n, access->address);

		if (access->address >= ADDRESS_LIMIT)
			continue;
		if (!touch) {
			touch = &touches[n++];
			*touch = (struct touch){
				.address = access->address,
				.function = sample_owner(sample),
				.index = step->index + (uint64_t)at,
				.serial = recent->serial++,
				.site = access->site,
				.phase = sample->phase,
				.bytes_per_ns = operands_per_ns * (float)access->size,
				.position = (at - (uint64_t)at) * UINT16_MAX,
				.latency_cycles = access->latency_cycles,
				.move = moves[i],
				.placed = step->count == 1,
				.kernel = sample->kernel,
				.level = access->level,
			};
		}
		touch->read |= access->read;
		touch->write |= access->write;
	}
	FOREACH(touch, touches, n)
		touch->cpu_ns = thinning * (float)sample->weight_ns / (float)n;
	recent->n_touches += n;
}

size_t touch_log_add(struct touch_log *recent, const struct step *step)
{
	size_t quota = MAX(STEP_SAMPLES_MIN, STEP_SAMPLES_MAX / (1 + recent->steps / 2));
	size_t wanted = MIN(quota, step->n_samples), room = wanted * SAMPLE_ACCESSES_MAX;
	float thinning = (float)step->n_samples / (float)MAX(wanted, 1);
	uint64_t first = recent->serial;

	recent->index = step->index + step->count;
	recent->count = step->count;
	recent->steps += step->n_samples > 0;
	if (recent->n_touches + room > TOUCH_LOG_SIZE)
		forget_oldest(recent);
	if (ARRAY_RESERVE(recent->touches, recent->capacity, recent->n_touches + room) < 0)
		return 0;

	/* Selection sampling: each subset of the wanted size is equally likely. */
	for (size_t i = 0; i < step->n_samples; i++) {
		const struct sample *sample = &step->samples[i];
		uint64_t draw = hash_u64(sample->time_ns) >> 32;
		struct move moves[SAMPLE_ACCESSES_MAX] = { 0 };

		for (size_t j = 0; j < sample->n_accesses; j++)
			moves[j] = walker_move(&recent->walker, sample, &sample->accesses[j]);
		if (draw * (step->n_samples - i) >> 32 < wanted) {
			add_sample(recent, step, sample, moves, thinning);
			wanted--;
		}
	}
	return recent->serial - first;
}
