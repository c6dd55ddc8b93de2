/* SPDX-License-Identifier: MIT */

/*
 * Variants take turns, a visit each, so that a change in the machine hits all alike. After each
 * round those that are clearly behind drop out, and the margin narrows until one is left.
 *
 * The winner then runs alone, but for two things. If its own time moves, the race begins again.
 * And now and then a rival gets one visit, in case the order has changed without that; if it does
 * better, the two race. Time lost to slower variants is a debt that later iterations pay off at a
 * fixed rate, and neither of the two happens before it is paid. That bounds the cost under noise.
 */

#include "race.h"
#include "stats/stats.h"
#include <math.h>

/* Short iterations are summed into a visit of this length, after a first that refills the caches.
 */
#define VISIT_NS 2e6

/* How far behind the leader a variant may be after each round. */
static const double margins[] = { 2, 1.3, 1.15, 1.1, 1.06, 1.04, 1 };
#define ROUNDS ELEMENTSOF(margins)

/* The winner's time has moved if the median of its last ROUNDS visits is off by this factor. */
#define MOVED_FACTOR 1.2

#define PROBE_EVERY_VISITS 16
#define PROBE_GAIN 1.05
#define DEBT_RATE 0.02

struct variant {
	double visits_ns[ROUNDS]; /* a ring; each is the mean of an iteration */
	size_t n_visits;
	bool racing;
};

struct race {
	size_t current;
	size_t winner;
	size_t probed; /* the latest rival */
	bool settled;
	bool warm; /* the current variant ran before this iteration */
	double visit_ns;
	size_t visit_iterations;
	double settled_ns; /* the winner's time when it won */
	double debt_ns;
	size_t n_variants;
	struct variant variants[];
};

struct race *race_new(size_t n_variants)
{
	struct race *race =
		n_variants > 0 && n_variants < UINT32_MAX
			? calloc(1, sizeof(*race) + n_variants * sizeof(*race->variants))
			: NULL;

	if (race) {
		race->n_variants = n_variants;
		race_restart(race);
	}
	return race;
}

void race_free(struct race *race)
{
	free(race);
}

size_t race_current(const struct race *race)
{
	return race->current;
}

size_t race_winner(const struct race *race)
{
	return race->winner;
}

static void begin_visit(struct race *race, size_t variant)
{
	race->warm &= variant == race->current;
	race->current = variant;
	race->visit_ns = 0;
	race->visit_iterations = 0;
}

static size_t next_racing(const struct race *race, size_t from)
{
	while (from < race->n_variants && !race->variants[from].racing)
		from++;
	return from;
}

/* Between the winner and one rival, or among all where that is the winner itself. */
static void begin_race(struct race *race, size_t rival)
{
	for (size_t i = 0; i < race->n_variants; i++)
		race->variants[i] = (struct variant){ .racing = rival == race->winner ||
			                                        i == rival || i == race->winner };
	race->settled = false;
	begin_visit(race, next_racing(race, 0));
}

void race_restart(struct race *race)
{
	begin_race(race, race->winner);
}

/* The lower of two middle values: an interruption only ever adds time. */
static double typical_ns(const struct variant *variant)
{
	size_t n = MIN(variant->n_visits, ROUNDS);
	double sorted[ROUNDS];

	memcpy(sorted, variant->visits_ns, sizeof(sorted));
	stats_sort(sorted, n);
	return sorted[(n - 1) / 2];
}

static void end_round(struct race *race)
{
	size_t round = race->variants[race->current].n_visits - 1, leader = race->current, left = 0;
	double best_ns;

	for (size_t i = next_racing(race, 0); i < race->n_variants; i = next_racing(race, i + 1))
		if (typical_ns(&race->variants[i]) < typical_ns(&race->variants[leader]))
			leader = i;

	best_ns = typical_ns(&race->variants[leader]);
	FOREACH(variant, race->variants, race->n_variants) {
		if (!variant->racing)
			continue;
		race->debt_ns += (typical_ns(variant) / best_ns - 1) * fmax(best_ns, VISIT_NS);
		variant->racing = typical_ns(variant) <= margins[round] * best_ns;
		left += variant->racing;
	}

	race->settled = left == 1 || round == ROUNDS - 1;
	if (race->settled) {
		race->winner = leader;
		race->settled_ns = best_ns;
	}
	begin_visit(race, race->settled ? leader : next_racing(race, 0));
}

static void after_probe(struct race *race, double ns)
{
	double winner_ns = typical_ns(&race->variants[race->winner]);

	race->debt_ns += fmax(ns / winner_ns - 1, 0) * fmax(winner_ns, VISIT_NS);
	if (PROBE_GAIN * ns < winner_ns)
		begin_race(race, race->current);
	else
		begin_visit(race, race->winner);
}

static void after_winner(struct race *race)
{
	const struct variant *winner = &race->variants[race->winner];
	bool moved = winner->n_visits >= ROUNDS &&
	             fabs(log(typical_ns(winner) / race->settled_ns)) > log(MOVED_FACTOR);

	race->debt_ns = fmax(race->debt_ns - DEBT_RATE * race->visit_ns, 0);
	if (race->debt_ns == 0 && moved) {
		race_restart(race);
	} else if (race->debt_ns == 0 && winner->n_visits % PROBE_EVERY_VISITS == 0) {
		race->probed = (race->probed + 1) % race->n_variants;
		begin_visit(race, race->probed);
	} else {
		begin_visit(race, race->winner);
	}
}

void race_charge(struct race *race, double ns)
{
	struct variant *variant = &race->variants[race->current];
	bool refill = !race->warm && ns < VISIT_NS;
	size_t next;

	race->warm = true;
	if (refill)
		return;
	race->visit_ns += fmax(ns, 1);
	race->visit_iterations++;
	if (race->visit_ns < VISIT_NS)
		return;

	ns = race->visit_ns / race->visit_iterations;
	variant->visits_ns[variant->n_visits++ % ROUNDS] = ns;
	if (race->settled && race->current == race->winner)
		after_winner(race);
	else if (race->settled)
		after_probe(race, ns);
	else if ((next = next_racing(race, race->current + 1)) < race->n_variants)
		begin_visit(race, next);
	else
		end_round(race);
}
