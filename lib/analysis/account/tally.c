/* SPDX-License-Identifier: MIT */
/*
 * A sample carries the counts since its thread's previous one, and they all go to its phase. So a
 * phase that lasts only a few samples takes on some of the counts of the phase before it.
 */

#include "analysis/account/tally.h"
#include "stats/stats.h"
#include <errno.h>
#include <math.h>

/* As many as the classifier keeps. The one that was seen longest ago makes room. */
#define PHASES_MAX 64

struct total {
	double counts[RECORD_COUNTERS_MAX];
	struct named_real named[RECORD_COUNTERS_MAX];
	struct event_counters event;
};

struct phase_total {
	uint64_t phase;
	uint64_t round; /* the last that it was seen in */
	double round_counts[RECORD_COUNTERS_MAX];
	struct moments cpi; /* one value for each round */
	struct total total;
};

struct tally {
	const char *const *names;
	size_t n_counters;
	int cycles; /* these four are positions among the counters, or -1 */
	int instructions;
	int cache_misses;
	int branch_misses;

	uint64_t round; /* counts calls of tally_add() */
	struct total latest;
	struct phase_total phases[PHASES_MAX];
};

/* perf may add modifiers, as in "cycles:u". */
static int position_of(const struct tally *tally, const char *name)
{
	for (size_t i = 0; i < tally->n_counters; i++) {
		const char *found = tally->names[i];

		if (strcspn(found, ":") == strlen(name) && strncmp(found, name, strlen(name)) == 0)
			return (int)i;
	}
	return -1;
}

int tally_new(const char *const *names, size_t n_counters, struct tally **ret)
{
	struct tally *tally = calloc(1, sizeof(*tally));

	if (!tally)
		return -ENOMEM;
	tally->names = names;
	tally->n_counters = MIN(n_counters, RECORD_COUNTERS_MAX);
	tally->cycles = position_of(tally, "cycles");
	if (tally->cycles < 0)
		tally->cycles = position_of(tally, "cpu-cycles");
	tally->instructions = position_of(tally, "instructions");
	tally->cache_misses = position_of(tally, "cache-misses");
	tally->branch_misses = position_of(tally, "branch-misses");
	*ret = tally;
	return 0;
}

void tally_free(struct tally *tally)
{
	free(tally);
}

static double ratio(const double *counts, int above, int below)
{
	return above >= 0 && below >= 0 && counts[below] > 0 ? counts[above] / counts[below] : NAN;
}

static struct event_counters *describe(const struct tally *tally, struct total *total)
{
	for (size_t i = 0; i < tally->n_counters; i++)
		total->named[i] = (struct named_real){ tally->names[i], round(total->counts[i]) };
	total->event = (struct event_counters){
		.ipc = ratio(total->counts, tally->instructions, tally->cycles),
		.cache_mpki = 1000 * ratio(total->counts, tally->cache_misses, tally->instructions),
		.branch_mpki =
			1000 * ratio(total->counts, tally->branch_misses, tally->instructions),
		.cpi_cv = NAN,
		.counts = total->named,
		.n_counts = tally->n_counters,
	};
	return &total->event;
}

static struct phase_total *phase_find(struct tally *tally, uint64_t phase)
{
	FOREACH(entry, tally->phases, PHASES_MAX)
		if (entry->phase == phase)
			return entry;
	return NULL;
}

static struct phase_total *phase_ensure(struct tally *tally, uint64_t phase)
{
	struct phase_total *oldest = phase_find(tally, phase);

	if (oldest)
		return oldest;
	oldest = tally->phases;
	FOREACH(entry, tally->phases, PHASES_MAX)
		if (entry->round < oldest->round)
			oldest = entry;
	*oldest = (struct phase_total){ .phase = phase };
	return oldest;
}

static void phase_end_round(const struct tally *tally, struct phase_total *entry)
{
	double cpi = ratio(entry->round_counts, tally->cycles, tally->instructions);

	if (!isnan(cpi))
		moments_add(&entry->cpi, cpi);
	for (size_t i = 0; i < tally->n_counters; i++) {
		entry->total.counts[i] += entry->round_counts[i];
		entry->round_counts[i] = 0;
	}
}

static void add_counts(double *counts, const struct sample *sample)
{
	for (size_t i = 0; i < RECORD_COUNTERS_MAX; i++)
		counts[i] += sample->counters[i];
}

const struct event_counters *tally_add(struct tally *tally, const struct sample *samples,
                                       size_t n_samples)
{
	bool counted = false;

	tally->round++;
	tally->latest = (struct total){ 0 };
	FOREACH(sample, samples, n_samples) {
		if (sample->memory_only)
			continue;
		counted = true;
		add_counts(tally->latest.counts, sample);
		if (sample->phase != 0) {
			struct phase_total *entry = phase_ensure(tally, sample->phase);

			entry->round = tally->round;
			add_counts(entry->round_counts, sample);
		}
	}
	FOREACH(entry, tally->phases, PHASES_MAX)
		if (entry->round == tally->round)
			phase_end_round(tally, entry);

	/* No code runs without cycles: the counters have been given up. */
	counted &= tally->cycles < 0 || tally->latest.counts[tally->cycles] > 0;
	return counted ? describe(tally, &tally->latest) : NULL;
}

const struct event_counters *tally_phase(struct tally *tally, uint64_t phase)
{
	struct phase_total *entry = phase ? phase_find(tally, phase) : NULL;
	struct event_counters *counters;

	if (!entry)
		return NULL;
	counters = describe(tally, &entry->total);
	counters->cpi_cv = sqrt(moments_variance(&entry->cpi)) / entry->cpi.mean;
	return counters;
}
