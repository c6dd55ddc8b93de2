/* SPDX-License-Identifier: MIT */

/*
 * After ScarPhase (Sembrant, Eklov and Hagersten, IISWC 2011). A window's signature is a histogram
 * of hashed code addresses. It belongs to the phase with the nearest centre by Manhattan distance,
 * or founds a new one. Our windows hold a tenth of the paper's samples, so the distance that
 * sampling alone would cause is taken off before the threshold applies.
 */

#include "analysis/phase/windows.h"
#include "util/clock.h"
#include "util/hash.h"
#include <math.h>

/* A window closes when it has both. With fewer samples, noise hides all but complete changes. */
#define WINDOW_NS (50 * NS_PER_MS)
#define WINDOW_SAMPLES 48

/* A process that rarely runs gets a smaller window rather than a stale one. */
#define WINDOW_MAX_NS (2 * NS_PER_S)
#define IDLE_NS (250 * NS_PER_MS)
#define FOUNDING_SAMPLES_MIN 12

/* Of a possible 2: windows differ when about a quarter of their time is spent in other code. */
#define DISTANCE_MAX 0.5

/* A centre follows slow drift by weighing at most this many samples. */
#define CENTRE_SAMPLES_MAX 4096

#define SURPRISE_GAIN 0.125

/* Code is hashed by cache lines, so that neighbouring instructions of a loop share a bin. */
#define CODE_SHIFT 6

/*
 * Two draws from one distribution differ in a bin of probability p by a nearly normal amount with
 * variance p (1 - p) (1/n + 1/m), whose mean size is the root of 2/pi times that.
 */
static double distance_beyond_noise(const struct signature *a, const struct signature *b)
{
	float n = a->samples, m = b->samples, distance = 0, spread = 0;

	for (size_t i = 0; i < SIGNATURE_BINS; i++) {
		float p = (a->bins[i] + b->bins[i]) / (n + m);

		distance += fabsf(a->bins[i] / n - b->bins[i] / m);
		spread += sqrtf(fabsf(p * (1 - p)));
	}
	return distance - spread * sqrt(M_2_PI * (1 / n + 1 / m));
}

static void signature_add(struct signature *signature, const struct sample *sample)
{
	FOREACH(branch, sample->branches, sample->n_branches)
		signature->bins[*branch % SIGNATURE_BINS] += 1.0F / sample->n_branches;
	if (sample->n_branches == 0)
		signature->bins[hash_u64(sample->code >> CODE_SHIFT) % SIGNATURE_BINS]++;
	signature->samples++;
}

static void centre_add(struct signature *centre, const struct signature *signature)
{
	float keep =
		centre->samples > CENTRE_SAMPLES_MAX ? CENTRE_SAMPLES_MAX / centre->samples : 1;

	for (size_t i = 0; i < SIGNATURE_BINS; i++)
		centre->bins[i] = centre->bins[i] * keep + signature->bins[i];
	centre->samples = centre->samples * keep + signature->samples;
}

static struct phase *nearest_phase(struct windows *windows, const struct signature *signature)
{
	double least = signature->samples < FOUNDING_SAMPLES_MIN ? INFINITY : DISTANCE_MAX;
	struct phase *nearest = NULL;

	/* Staying put is cheap, and keeps a window between two centres from flickering. */
	if (windows->phase &&
	    distance_beyond_noise(signature, &windows->phase->centre) < DISTANCE_MAX / 2)
		return windows->phase;

	FOREACH(phase, windows->table->phases, windows->table->n_phases) {
		double distance;

		if (phase->centre.samples == 0)
			continue;
		distance = distance_beyond_noise(signature, &phase->centre);
		if (distance < least) {
			least = distance;
			nearest = phase;
		}
	}
	return nearest;
}

/* The next window's phase is the one that last followed a run of this phase and length. */
static void score_guess(struct windows *windows, const struct phase *phase)
{
	uint64_t key = hash_pair(windows->phase->id, windows->run_length);
	uint64_t guess = guesses_find(&windows->guesses, key) ?: windows->phase->id;

	windows->surprise += SURPRISE_GAIN * ((guess != phase->id) - windows->surprise);
	if (guess != phase->id || phase != windows->phase)
		guesses_learn(&windows->guesses, key, phase->id);
}

/* Gives a window to a phase and empties it. */
static void settle(struct windows *windows, struct window *window, struct phase *phase)
{
	if (windows->phase)
		score_guess(windows, phase);
	if (!windows->phase || windows->phase->id != phase->id)
		windows->run_length = 0;
	windows->run_length++;
	windows->phase = phase;

	phase_table_touch(windows->table, phase);
	profile_merge(&phase->profile, &window->profile);
	phase->samples += window->profile.samples;
	windows->receipts[windows->n_receipts++ % WINDOWS_REMEMBERED] = (struct window_receipt){
		.middle_ns = window->start_ns + (window->end_ns - window->start_ns) / 2,
		.phase = phase->id,
		.samples = window->profile.samples,
	};
	runs_add(windows->runs, phase, window->start_ns, window->end_ns, 0);
	*window = (struct window){ 0 };
}

static void join(struct windows *windows, struct window *window, struct phase *phase)
{
	centre_add(&phase->centre, &window->signature);
	settle(windows, window, phase);
}

/* A mixture of what came before and after lies on the way from one to the other. */
static void release_held(struct windows *windows)
{
	const struct signature *held = &windows->held.signature, *next = &windows->open.signature;

	if (windows->phase && next->samples > 0) {
		double before = distance_beyond_noise(held, &windows->phase->centre);
		double after = distance_beyond_noise(held, next);
		double across = distance_beyond_noise(next, &windows->phase->centre);

		if (after >= DISTANCE_MAX / 2 && before + after < across + DISTANCE_MAX / 2) {
			struct phase *nearer =
				before < after ? windows->phase : nearest_phase(windows, next);

			if (!nearer) {
				nearer = phase_table_add(windows->table);
				nearer->centre = *next;
			}
			settle(windows, &windows->held, nearer);
			return;
		}
	}
	join(windows, &windows->held, phase_table_add(windows->table));
}

static void close_window(struct windows *windows)
{
	struct phase *phase;

	if (windows->held.signature.samples > 0)
		release_held(windows);
	if (windows->open.signature.samples == 0)
		return;

	phase = nearest_phase(windows, &windows->open.signature);
	if (!phase && !windows->phase)
		phase = phase_table_add(windows->table);
	if (phase) {
		join(windows, &windows->open, phase);
	} else {
		windows->held = windows->open;
		windows->open = (struct window){ 0 };
	}
}

void windows_flush(struct windows *windows)
{
	close_window(windows);
	if (windows->held.signature.samples > 0)
		release_held(windows);
}

static bool window_full(const struct window *window)
{
	uint64_t length_ns = window->end_ns - window->start_ns;

	return length_ns >= WINDOW_MAX_NS ||
	       (length_ns >= WINDOW_NS && window->signature.samples >= WINDOW_SAMPLES);
}

static void label_samples(const struct windows *windows, struct sample *samples, size_t n_samples)
{
	FOREACH(sample, samples, n_samples)
		sample->phase = windows->phase ? windows->phase->id : 0;
}

void windows_add(struct windows *windows, struct sample *samples, size_t n_samples)
{
	struct window *open = &windows->open;
	size_t labelled = 0;

	/* Its slot may have gone to a part of the step. */
	if (windows->phase && windows->phase->centre.samples == 0)
		windows->phase = NULL;

	for (size_t i = 0; i < n_samples; i++) {
		const struct sample *sample = &samples[i];
		uint64_t last_ns =
			MAX(MAX(open->end_ns, windows->held.end_ns), windows->runs->end_ns);
		bool idle = less_by(sample->time_ns, last_ns) > IDLE_NS;

		if (idle && !sample->memory_only)
			windows_flush(windows);
		profile_add(&open->profile, windows->walker, sample);
		if (sample->memory_only)
			continue;

		if (open->signature.samples == 0)
			open->start_ns = idle ? less_by(sample->time_ns, sample->weight_ns)
			                      : MIN(last_ns, sample->time_ns);
		open->end_ns = MAX(open->end_ns, sample->time_ns);
		signature_add(&open->signature, sample);
		if (window_full(open)) {
			close_window(windows);
			label_samples(windows, samples + labelled, i + 1 - labelled);
			labelled = i + 1;
		}
	}
	if (labelled < n_samples)
		label_samples(windows, samples + labelled, n_samples - labelled);
}

void windows_yield(struct windows *windows, uint64_t start_ns, uint64_t end_ns)
{
	/* What has not been reported yet, the step reports better. */
	if (windows->open.end_ns > start_ns)
		windows->open = (struct window){ 0 };
	if (windows->held.end_ns > start_ns)
		windows->held = (struct window){ 0 };
	windows_flush(windows);
	windows->surprise = 0;

	windows->n_claimed =
		MAX(windows->n_claimed, less_by(windows->n_receipts, WINDOWS_REMEMBERED));
	for (; windows->n_claimed < windows->n_receipts; windows->n_claimed++) {
		const struct window_receipt *receipt =
			&windows->receipts[windows->n_claimed % WINDOWS_REMEMBERED];
		struct phase *phase = phase_table_find(windows->table, receipt->phase);

		if (receipt->middle_ns >= end_ns)
			break;
		if (phase && receipt->middle_ns >= start_ns)
			phase->samples = less_by(phase->samples, receipt->samples);
	}
}
