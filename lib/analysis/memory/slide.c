/* SPDX-License-Identifier: MIT */

/*
 * Windows whose ends move in lines. The centre of one that slides and wraps is at
 *
 *     origin + speed * turn - lap * laps(turn)
 *
 * With the extent bent into a circle that is a steady rotation, whose frequency tells each visit's
 * lap. Least squares then gives the three numbers, and the residuals give the width.
 */

#include "analysis/memory/motion.h"
#include "stats/stats.h"
#include <complex.h>
#include <math.h>

/* Unit vectors in random directions pass this square of their sum, per vector, once in 400. */
#define COHERENCE_MIN 6.0
#define PAIRS_MIN 4

/* Fewer places on a lap are buffers that rotate. */
#define LAP_TURNS_MIN 3.5

/* Visits further off than this many median residuals were given the wrong turn. */
#define OUTLIER_FACTOR 4
#define ROUNDS 3

/* A window that jumps back before it reaches the end has a lap shorter than its extent. */
#define RING_SHARE_MIN 0.9

/* In deviations. Growth shows more clearly at its frontier, so a hint is enough to look there. */
#define SIGNIFICANCE 4
#define GROWTH_SIGNIFICANCE 2

struct line {
	double origin;
	double speed;
	double lap;
};

/* The sum over visits `lag` turns apart of the rotation between them, or 0 if that is noise. */
static double complex correlate(const struct track *track, const double complex *angles, int lag)
{
	double complex sum = 0;
	double power = 0;
	size_t pairs = 0;

	for (size_t i = 0, j = 0; j < track->n_visits; j++) {
		while (track->visits[i].turn + lag < track->visits[j].turn)
			i++;
		if (track->visits[i].turn + lag == track->visits[j].turn) {
			double complex rotation = angles[j] * conj(angles[i]);

			sum += rotation;
			power += creal(rotation * conj(rotation));
			pairs++;
		}
	}
	return pairs >= PAIRS_MIN && creal(sum * conj(sum)) > COHERENCE_MIN * power ? sum : 0;
}

/* In laps a turn. Each doubling of the lag halves the error that the one before has left. */
static bool find_frequency(const struct track *track, double *ret_frequency, double *ret_angle)
{
	int turns = track->visits[track->n_visits - 1].turn - track->visits[0].turn;
	double complex angles[TRACK_POINTS], mean = 0, sum = 0;
	double frequency = 0;
	int lag = 1;

	for (size_t i = 0; i < track->n_visits; i++) {
		angles[i] = cexp(2 * M_PI * I * track->visits[i].offset / track->length);
		mean += angles[i] / track->n_visits;
	}
	FOREACH(angle, angles, track->n_visits)
		*angle -= mean;

	for (; 3 * lag <= 2 * turns; lag *= 2) {
		double complex rotation = correlate(track, angles, lag);

		if (rotation == 0)
			break;
		frequency += remainder(carg(rotation) / (2 * M_PI) - frequency * lag, 1) / lag;
	}
	if (lag == 1)
		return false;

	for (size_t i = 0; i < track->n_visits; i++)
		sum += angles[i] * cexp(-2 * M_PI * I * frequency * track->visits[i].turn);
	*ret_frequency = frequency;
	*ret_angle = carg(sum) / (2 * M_PI);
	return true;
}

static double laps_at(const struct line *line, int turn, double offset)
{
	return line->lap > 0 ? rint((line->origin + line->speed * turn - offset) / line->lap) : 0;
}

static double residual(const struct line *line, int turn, double offset)
{
	return offset - line->origin - line->speed * turn + line->lap * laps_at(line, turn, offset);
}

static double outlier_limit(const struct line *line, const struct track *track)
{
	double sizes[TRACK_POINTS];
	size_t n = 0;

	for (size_t i = 0; i < track->n_visits; i += 1 + track->n_visits / 64)
		sizes[n++] = fabs(residual(line, track->visits[i].turn, track->visits[i].offset));
	return OUTLIER_FACTOR * stats_median(sizes, n);
}

/* Regresses offset on turn, and on laps if the line has them. False if they cannot be told apart.
 */
static bool refine(struct line *line, const struct track *track, double limit)
{
	double n = 0, t = 0, l = 0, x = 0, tt = 0, tl = 0, ll = 0, tx = 0, lx = 0, determinant;

	FOREACH(visit, track->visits, track->n_visits) {
		double laps = laps_at(line, visit->turn, visit->offset), weight = visit->n;

		if (fabs(residual(line, visit->turn, visit->offset)) > limit)
			continue;
		n += weight;
		t += weight * visit->turn;
		l += weight * laps;
		x += weight * visit->offset;
		tt += weight * visit->turn * visit->turn;
		tl += weight * visit->turn * laps;
		ll += weight * laps * laps;
		tx += weight * visit->turn * visit->offset;
		lx += weight * laps * visit->offset;
	}
	tt -= t * t / n;
	tl -= t * l / n;
	ll = line->lap > 0 ? ll - l * l / n : 1;
	tx -= t * x / n;
	lx -= l * x / n;
	determinant = tt * ll - tl * tl;
	if (!(determinant > 1e-3))
		return false;

	line->speed = (tx * ll - lx * tl) / determinant;
	line->lap = (tx * tl - lx * tt) / determinant;
	line->origin = (x - line->speed * t + line->lap * l) / n;
	return true;
}

static bool refine_robustly(struct line *line, const struct track *track)
{
	for (int round = 0; round < ROUNDS; round++)
		if (!refine(line, track, round ? outlier_limit(line, track) : INFINITY))
			return false;
	return true;
}

/*
 * Most laps take a whole number of turns. If the visits allow that, it is assumed, because the
 * window then stays in step however far ahead it is predicted.
 */
static void round_lap(struct line *line, const struct track *track)
{
	double turns = rint(line->lap / line->speed), limit = outlier_limit(line, track);
	double n = 0, t = 0, x = 0, tt = 0, tx = 0, xx = 0, loose = 0, speed, strict;

	FOREACH(visit, track->visits, track->n_visits) {
		double rest = residual(line, visit->turn, visit->offset), weight = visit->n;
		double place = visit->turn - turns * laps_at(line, visit->turn, visit->offset);

		if (fabs(rest) > limit)
			continue;
		n += weight;
		t += weight * place;
		x += weight * visit->offset;
		tt += weight * place * place;
		tx += weight * place * visit->offset;
		xx += weight * visit->offset * visit->offset;
		loose += weight * rest * rest;
	}
	speed = (tx - t * x / n) / (tt - t * t / n);
	strict = xx - x * x / n - speed * (tx - t * x / n);
	if (speed * turns > 0 &&
	    strict - loose <= SIGNIFICANCE * SIGNIFICANCE * loose / track->n_visits)
		*line = (struct line){ (x - speed * t) / n, speed, speed * turns };
}

static void slide_along(struct motion *motion, const struct line *line, const struct track *track)
{
	double residuals[TRACK_POINTS], low, high;

	for (size_t i = 0; i < track->n_points; i++) {
		const struct track_point *point = &track->points[i];
		double middle = track->length / 2;

		/* Only on a ring may a point be a lap away from its window's centre. */
		if (line->lap > RING_SHARE_MIN * track->length)
			residuals[i] = residual(line, point->turn, point->offset);
		else
			residuals[i] = residual(line, point->turn, middle) + point->offset - middle;
	}
	stats_sort(residuals, track->n_points);
	body_find(residuals, track->n_points, &low, &high);

	motion->kind = REGION_MOTION_SLIDING;
	motion->at_origin = (struct window_ends){ line->origin + low, line->origin + high };
	motion->speed = (struct window_ends){ line->speed, line->speed };
	motion->lap = line->lap;
}

void motion_fit_laps(struct motion *motion, const struct track *track)
{
	double frequency, angle;
	struct line line;

	if (!find_frequency(track, &frequency, &angle))
		return;
	line = (struct line){ angle * track->length, frequency * track->length, track->length };
	if (!refine_robustly(&line, track) || line.lap < track->length / 4 ||
	    line.lap < LAP_TURNS_MIN * fabs(line.speed))
		return;
	round_lap(&line, track);
	slide_along(motion, &line, track);
}

/* The line through the visits, if its slope is beyond chance. */
static bool find_trend(struct line *line, const struct track *track, double significance)
{
	struct moments turns = { 0 }, residuals = { 0 };

	*line = (struct line){ 0 };
	if (!refine(line, track, INFINITY))
		return false;
	FOREACH(visit, track->visits, track->n_visits) {
		moments_add(&turns, visit->turn);
		moments_add(&residuals, residual(line, visit->turn, visit->offset));
	}
	return fabs(line->speed) * sqrt(turns.squares) >
	       significance * sqrt(moments_variance(&residuals));
}

void motion_fit_drift(struct motion *motion, const struct track *track)
{
	struct line line;

	if (find_trend(&line, track, SIGNIFICANCE) && refine_robustly(&line, track))
		slide_along(motion, &line, track);
}

/*
 * The line that bounds the points from above (side 1) or below (side -1), and is tightest at their
 * mean turn. The tightness is convex in the slope, and the outermost point tells which way it
 * falls.
 */
static struct line find_frontier(const struct track *track, double slope, int side)
{
	double low = MIN(0, 2 * slope), high = MAX(0, 2 * slope), mean_turn = 0;
	struct line line = { 0 };

	FOREACH(point, track->points, track->n_points)
		mean_turn += (double)point->turn / track->n_points;
	for (int round = 0; round < 12; round++) {
		int outermost = 0;

		line = (struct line){ .origin = -side * INFINITY, .speed = (low + high) / 2 };
		FOREACH(point, track->points, track->n_points)
			if (side * (point->offset - line.speed * point->turn - line.origin) > 0) {
				line.origin = point->offset - line.speed * point->turn;
				outermost = point->turn;
			}
		*(side * (outermost - mean_turn) > 0 ? &low : &high) = line.speed;
	}
	line.origin += side * 4 * track->length / track->n_points;
	return line;
}

/* With one end at rest, the other moves twice as fast as the centre. */
void motion_fit_growth(struct motion *motion, const struct track *track)
{
	struct line trend, low, high;

	if (!find_trend(&trend, track, GROWTH_SIGNIFICANCE))
		return;
	low = find_frontier(track, 2 * trend.speed, -1);
	high = find_frontier(track, 2 * trend.speed, 1);
	if (MIN(fabs(low.speed), fabs(high.speed)) > fabs(trend.speed) / 2)
		return;

	motion->kind = REGION_MOTION_GROWING;
	if (fabs(high.speed) > fabs(low.speed)) {
		motion->at_origin.high = high.origin;
		motion->speed.high = high.speed;
	} else {
		motion->at_origin.low = low.origin;
		motion->speed.low = low.speed;
	}
}
