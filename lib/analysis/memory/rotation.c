/* SPDX-License-Identifier: MIT */

/*
 * A rotation shows in two ways: a buffer of its own is visited only in some turns of the period,
 * and buffers that abut give each turn of the period its own addresses. Both are weighed as log
 * odds against chance, with one observation for each visit.
 */

#include "analysis/memory/motion.h"
#include <math.h>

/* About a thousand to one, as 31 periods are tried. */
#define EVIDENCE_MIN 7.0

/* A miscounted iteration puts visits in turns that have none otherwise. */
#define STRAY_FACTOR 5
#define STRAY_COST 3.0

/* The price of each place's own mean. */
#define PLACE_COST 2.0

/* The latest visits are enough to find a period. */
#define VISITS_MAX 256

struct residues {
	int period;
	int visits[MOTION_PERIOD_MAX];
	double ranks[MOTION_PERIOD_MAX];
	bool used[MOTION_PERIOD_MAX];
	int n_used;
	double timing_evidence;
	double place_evidence;
};

static double log_choose(int n, int k)
{
	double ways = 1;

	for (int i = 1; i <= k; i++)
		ways = ways * (n - k + i) / i;
	return log(ways);
}

/* Visits that keep to a of p residues are (p / a)^n times likelier, for each way to choose them. */
static void weigh_timing(struct residues *residues, int n)
{
	int most = 0, strays = 0, period = residues->period;

	FOREACH(visits, residues->visits, period)
		most = MAX(most, *visits);
	for (int i = 0; i < period; i++) {
		residues->used[i] = residues->visits[i] * STRAY_FACTOR > most;
		residues->n_used += residues->used[i];
		strays += residues->used[i] ? 0 : residues->visits[i];
	}
	if (residues->n_used < period)
		residues->timing_evidence = (n - strays) * log((double)period / residues->n_used) -
		                            STRAY_COST * strays -
		                            log_choose(period, residues->n_used);
}

/* An analysis of variance, on ranks so that no single address decides it. */
static void weigh_places(struct residues *residues, int n, double squares)
{
	double sum = 0, within = squares, total;
	int groups = 0;

	for (int i = 0; i < residues->period; i++)
		if (residues->visits[i] > 0) {
			within -= residues->ranks[i] * residues->ranks[i] / residues->visits[i];
			sum += residues->ranks[i];
			groups++;
		}
	total = squares - sum * sum / n;
	if (groups > 1 && n >= 2 * groups + 2 && total > 0)
		residues->place_evidence =
			(n - groups) / 2.0 * log(total / (n - 1) / fmax(within / (n - groups), 1)) -
			PLACE_COST * groups;
}

static void weigh(struct residues *residues, const struct track *track, int period)
{
	int n = MIN(track->n_visits, VISITS_MAX), rest = 0;
	const struct track_visit *visits = track->visits + track->n_visits - n;
	double squares = 0;

	*residues = (struct residues){ .period = period };
	for (int i = 0; i < n; i++) {
		rest += visits[i].turn - (i > 0 ? visits[i - 1].turn : 0);
		if (rest < 0 || rest >= period)
			rest = turn_modulo(rest, period);
		residues->visits[rest]++;
		residues->ranks[rest] += visits[i].rank;
		squares += visits[i].rank * visits[i].rank;
	}
	weigh_timing(residues, n);
	weigh_places(residues, n, squares);
}

static double evidence(const struct residues *residues)
{
	return fmax(residues->timing_evidence, 0) + fmax(residues->place_evidence, 0);
}

static struct window_ends find_place(const struct track *track, int period, int rest)
{
	struct window_ends place = { 0, track->length };
	double offsets[TRACK_POINTS];
	size_t n = 0;

	FOREACH(point, track->points, track->n_points)
		if (turn_modulo(point->turn, period) == rest)
			offsets[n++] = point->offset;
	if (n >= 3)
		body_find(offsets, n, &place.low, &place.high);
	return (struct window_ends){ MAX(place.low, 0), MIN(place.high, track->length) };
}

void motion_fit_rotation(struct motion *motion, const struct track *track)
{
	struct residues best = { 0 }, residues;

	for (int period = 2; period <= MOTION_PERIOD_MAX; period++) {
		weigh(&residues, track, period);
		if (evidence(&residues) > evidence(&best))
			best = residues;
	}
	if (evidence(&best) < EVIDENCE_MIN)
		return;

	motion->kind = REGION_MOTION_ROTATING;
	motion->period = best.period;
	for (int i = 0; i < best.period; i++) {
		if (!best.used[i] && best.timing_evidence > 0)
			continue;
		motion->places[i] = best.place_evidence > 0 ? find_place(track, best.period, i)
		                                            : motion->at_origin;
		motion->n_places++;
	}
}
