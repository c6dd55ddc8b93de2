/* SPDX-License-Identifier: MIT */

/*
 * Variants take turns, a visit each, so that a change in the machine hits all alike. After each
 * round those that are clearly behind drop out, and the margin narrows until one is left.
 *
 * The winner then runs alone, but for two things. Now and then a rival gets one visit, in case the
 * order has changed; if it does better, the two race. And if the winner's own time moves, so has
 * the pressure: under one that is known, the variant that was best then gets a visit and takes over
 * if it is faster; under a new one there is a new race.
 *
 * The time that a rival loses is its debt, which the winner's visits pay off at a fixed rate, and
 * it gets no visit before that is paid. So close rivals are tried often, hopeless ones seldom, and
 * the cost is bounded however noisy the machine is.
 */

#include "race.h"
#include "stats/stats.h"
#include <math.h>

/* Short iterations are summed into a visit of this length, after a first that refills the caches.
 */
#define VISIT_NS 2e6

/* How far behind the leader a variant may be after each round. */
static const double margins[] = { 1.8, 1.1, 1.05, 1.04, 1.03, 1.02, 1 };
#define ROUNDS ELEMENTSOF(margins)

/* The winner's time has moved if the median of its last ROUNDS visits is off by this factor. */
#define MOVED_FACTOR 1.2

#define PROBE_EVERY_VISITS 16
#define PROBE_GAIN 1.02

/* The share of the time that all rivals together may lose. */
#define DEBT_RATE 0.008

/* A visit may have been interrupted, so a greater loss is believed only when it comes twice. */
#define DOUBTFUL_LOSS 0.4

/* A new pressure is worth a race for rivals that owe no more than so many visits. */
#define CREDIT_VISITS 1

struct variant {
	double visits_ns[ROUNDS]; /* a ring; each is the mean of an iteration */
	size_t n_visits;
	bool racing;
	double loss; /* at its latest visit, as a share of the best time */
	double debt_ns;
};

struct race {
	size_t current;
	size_t winner;
	size_t probed; /* the latest rival */
	bool settled;
	bool recommended; /* the visit is of the best variant under a known pressure */
	bool warm;        /* the current variant ran before this iteration */
	double visit_ns;
	size_t visit_iterations;
	double settled_ns; /* the winner's time when it won */
	struct costs *costs;
	double *row; /* room for one of those */
	size_t n_variants;
	struct variant variants[];
};

struct race *race_new(size_t n_variants)
{
	CLEANUP(race_freep) struct race *race = NULL;

	if (n_variants > 0 && n_variants < UINT32_MAX)
		race = calloc(1, sizeof(*race) + n_variants * sizeof(*race->variants));
	if (!race)
		return NULL;
	race->n_variants = n_variants;
	race->costs = costs_new(n_variants);
	race->row = calloc(n_variants, sizeof(*race->row));
	if (!race->costs || !race->row)
		return NULL;
	race_restart(race);
	return TAKE_PTR(race);
}

void race_free(struct race *race)
{
	if (race) {
		costs_free(race->costs);
		free(race->row);
	}
	free(race);
}

struct costs *race_costs(struct race *race)
{
	return race->costs;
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

/* Among the winner, one rival, and all that owe no more than the credit. */
static void begin_race(struct race *race, size_t rival, double credit_ns)
{
	for (size_t i = 0; i < race->n_variants; i++) {
		struct variant *variant = &race->variants[i];

		variant->racing = i == race->winner || i == rival || variant->debt_ns <= credit_ns;
		variant->n_visits = 0;
	}
	race->settled = race->recommended = false;
	begin_visit(race, next_racing(race, 0));
}

void race_restart(struct race *race)
{
	begin_race(race, race->winner, INFINITY);
}

static void settle(struct race *race, size_t winner, double ns)
{
	race->settled = true;
	race->winner = winner;
	race->settled_ns = ns;
	race->variants[winner].n_visits = 0;
	begin_visit(race, winner);
}

static void add_debt(struct variant *rival, double ns, double best_ns)
{
	double loss = fmax(ns / best_ns - 1, 0);

	rival->debt_ns += fmin(loss, fmax(rival->loss, DOUBTFUL_LOSS)) * fmax(best_ns, VISIT_NS);
	rival->loss = loss;
}

void race_resume(struct race *race)
{
	const double *row = costs_latest(race->costs);
	size_t best;

	if (!row)
		return;
	best = costs_best(race->costs, row);
	for (size_t i = 0; i < race->n_variants; i++) {
		race->variants[i].loss = INFINITY;
		add_debt(&race->variants[i], row[i], row[best]);
	}
	settle(race, best, row[best]);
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

/* An upset may be the work of a passing disturbance, so the beaten favourite is the next rival. */
static void doubt_upset(struct race *race, size_t leader, double ns)
{
	const double *row = costs_find(race->costs, leader, ns);
	size_t favourite = row ? costs_best(race->costs, row) : leader;

	if (favourite != leader) {
		race->variants[favourite].debt_ns = 0;
		race->probed = favourite + race->n_variants - 1;
	}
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
		add_debt(variant, typical_ns(variant), best_ns);
		variant->racing = typical_ns(variant) <= margins[round] * best_ns;
		left += variant->racing;
	}

	if (left > 1 && round < ROUNDS - 1) {
		begin_visit(race, next_racing(race, 0));
		return;
	}
	for (size_t i = 0; i < race->n_variants; i++)
		race->row[i] = race->variants[i].n_visits > 0 ? typical_ns(&race->variants[i]) : 0;
	doubt_upset(race, leader, best_ns);
	costs_add(race->costs, race->row);
	settle(race, leader, best_ns);
}

static void after_probe(struct race *race, double ns)
{
	double winner_ns = typical_ns(&race->variants[race->winner]);
	bool recommended = race->recommended;

	race->recommended = false;
	add_debt(&race->variants[race->current], ns, winner_ns);
	if (PROBE_GAIN * ns >= winner_ns)
		begin_visit(race, race->winner);
	else if (recommended)
		settle(race, race->current, ns);
	else
		begin_race(race, race->current, -1);
}

static void after_move(struct race *race, double ns)
{
	const double *row = costs_find(race->costs, race->winner, ns);
	double credit_ns = CREDIT_VISITS * fmax(ns, VISIT_NS);
	size_t best;

	if (!row) {
		begin_race(race, race->winner, credit_ns);
		return;
	}
	best = costs_best(race->costs, row);
	race->settled_ns = ns;
	race->recommended = best != race->winner && race->variants[best].debt_ns <= credit_ns;
	begin_visit(race, race->recommended ? best : race->winner);
}

/* The next in turn that owes nothing, else the winner. */
static size_t next_rival(struct race *race)
{
	for (size_t i = 1; i <= race->n_variants; i++) {
		size_t rival = (race->probed + i) % race->n_variants;

		if (rival != race->winner && race->variants[rival].debt_ns == 0)
			return race->probed = rival;
	}
	return race->winner;
}

static void after_winner(struct race *race)
{
	const struct variant *winner = &race->variants[race->winner];
	double ns = typical_ns(winner);

	FOREACH(variant, race->variants, race->n_variants)
		variant->debt_ns = fmax(variant->debt_ns - DEBT_RATE * race->visit_ns /
		                                                   MAX(race->n_variants - 1, 1),
		                        0);
	if (winner->n_visits >= ROUNDS && fabs(log(ns / race->settled_ns)) > log(MOVED_FACTOR))
		after_move(race, ns);
	else
		begin_visit(race, winner->n_visits % PROBE_EVERY_VISITS == 0 ? next_rival(race)
		                                                             : race->winner);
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
