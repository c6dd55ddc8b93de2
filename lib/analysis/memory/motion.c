/* SPDX-License-Identifier: MIT */
#include "analysis/memory/motion.h"
#include <math.h>

#define POINTS_MIN 12
#define VISITS_MIN 4

/* A motion's worth is the log of how much likelier it makes the points than the fixed extent. */
#define MISS_COST 4.0
#define WORTH_MIN 8.0

/* A rotation has two numbers for each place, so it must save this much to beat a line. */
#define ROTATION_HANDICAP 1.3

/* Less of a window than this beyond the end of its ring is an error of the estimate. */
#define SPILL_SHARE_MIN 0.1

static size_t place_rotating(const struct motion *motion, int64_t turn, int64_t n_turns,
                             struct window_ends *ret)
{
	*ret = (struct window_ends){ INFINITY, -INFINITY };
	for (int64_t i = 0; i < MIN(n_turns, motion->period); i++) {
		const struct window_ends *place =
			&motion->places[turn_modulo(turn + i, motion->period)];

		if (place->high > place->low)
			*ret = (struct window_ends){ MIN(ret->low, place->low),
				                     MAX(ret->high, place->high) };
	}
	return ret->high > ret->low;
}

/* The window's centre stays within half a lap of the extent's. */
static size_t place_on_lap(const struct motion *motion, struct window_ends ret[2])
{
	double width = ret->high - ret->low, length = motion->length;
	double back = motion->lap * rint((ret->low + ret->high - length) / 2 / motion->lap);
	double low = ret->low - back, high = ret->high - back;

	if (width >= length) {
		*ret = (struct window_ends){ 0, length };
		return 1;
	}
	ret[0] = (struct window_ends){ MAX(low, 0), MIN(high, length) };
	if (high - length > SPILL_SHARE_MIN * width)
		ret[1] = (struct window_ends){ 0, MIN(high - motion->lap, low) };
	else if (-low > SPILL_SHARE_MIN * width)
		ret[1] = (struct window_ends){ MAX(low + motion->lap, high), length };
	else
		return 1;
	return 1 + (ret[1].high > ret[1].low);
}

size_t motion_place(const struct motion *motion, int64_t turn, int64_t n_turns,
                    struct window_ends ret[2])
{
	const struct window_ends *speed = &motion->speed;
	double first = turn, last = turn + n_turns - 1;

	if (motion->kind == REGION_MOTION_ROTATING)
		return place_rotating(motion, turn, n_turns, ret);

	ret->low = motion->at_origin.low + speed->low * (speed->low > 0 ? first : last);
	ret->high = motion->at_origin.high + speed->high * (speed->high > 0 ? last : first);
	return motion->lap > 0 ? place_on_lap(motion, ret) : ret->high > ret->low;
}

/* The bytes of a turn's windows if they hold the offset, else 0. */
static double bytes_around(const struct motion *motion, int64_t turn, double offset)
{
	struct window_ends windows[2] = { 0 };
	size_t n = motion_place(motion, turn, 1, windows);
	double bytes = 0;
	bool inside = false;

	FOREACH(window, windows, n) {
		inside |= offset >= window->low && offset < window->high;
		bytes += window->high - window->low;
	}
	return inside ? bytes : 0;
}

bool motion_covers(const struct motion *motion, int64_t turn, double offset)
{
	return bytes_around(motion, turn, offset) > 0;
}

/* Sets `mean_bytes`. The fixed extent is taken without its strays too, so trimming earns nothing.
 */
static bool is_worthwhile(struct motion *motion, const struct track *track, double fixed_bytes)
{
	double duty = motion->period ? (double)motion->n_places / motion->period : 1;
	double bytes = 0, hits = 0;

	FOREACH(point, track->points, track->n_points) {
		double around = bytes_around(motion, point->turn, point->offset);

		bytes += around;
		hits += around > 0;
	}
	if (hits == 0)
		return false;
	motion->mean_bytes = duty * bytes / hits;
	return hits * log(fixed_bytes / motion->mean_bytes) -
	               MISS_COST * (track->n_points - hits) >=
	       WORTH_MIN;
}

static double body_bytes(const struct track *track)
{
	double offsets[TRACK_POINTS], low, high;

	for (size_t i = 0; i < track->n_points; i++)
		offsets[i] = track->points[i].offset;
	body_find(offsets, track->n_points, &low, &high);
	return high - low;
}

static double handicapped_bytes(const struct motion *motion)
{
	return motion->mean_bytes *
	       (motion->kind == REGION_MOTION_ROTATING ? ROTATION_HANDICAP : 1);
}

void motion_fit(struct motion *motion, const struct track *track)
{
	static void (*const candidates[])(struct motion *, const struct track *) = {
		motion_fit_laps,
		motion_fit_drift,
		motion_fit_growth,
		motion_fit_rotation,
	};
	const struct motion fixed = {
		.kind = REGION_MOTION_FIXED,
		.clock = track->clock,
		.length = track->length,
		.mean_bytes = track->length,
		.at_origin = { 0, track->length },
	};

	*motion = fixed;
	if (track->n_points < POINTS_MIN || track->n_visits < VISITS_MIN)
		return;

	FOREACH(fit, candidates, ELEMENTSOF(candidates)) {
		struct motion candidate = fixed;

		(*fit)(&candidate, track);
		if (candidate.kind == REGION_MOTION_FIXED ||
		    !is_worthwhile(&candidate, track,
		                   candidate.kind == REGION_MOTION_SLIDING ? body_bytes(track)
		                                                           : track->length))
			continue;
		if (motion->kind == REGION_MOTION_FIXED ||
		    handicapped_bytes(&candidate) < handicapped_bytes(motion))
			*motion = candidate;
	}
}
