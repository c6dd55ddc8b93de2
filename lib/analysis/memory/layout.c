/* SPDX-License-Identifier: MIT */

/*
 * A fit starts afresh from the log: find the extents, drop those no longer used, fit a motion
 * to each large one and to rows of them that one window may cross, then join or drop the small
 * fixed ones until all fit in a prediction. Only ids and names carry over from the last fit.
 */

#include "analysis/memory/layout.h"
#include "util/radix.h"
#include <errno.h>
#include <math.h>

/* Predicting less of a smaller extent saves nothing worth the risk. */
#define MOVING_BYTES_MIN (128 * KIB)
#define MOVING_TOUCHES_MIN 12
#define MOVERS_MAX 48
#define SPARE_RANGES 8

/* An extent is abandoned when it has missed this many touches, and outlasted its usual pauses. */
#define ABANDONED_TOUCHES 10
#define ABANDONED_TURNS_MIN 4

/* An extent visited in more of the turns than this is not one place of a sliding window. */
#define ROW_DUTY_MAX 0.75

/* A gap is bridged if it is as small as the memory behind this many touches, on average. */
#define BRIDGE_TOUCHES 8

/*
 * A region with less than this share of the touches, and of the bytes, is not worth its line in
 * each prediction. That is so only while all such regions hold few touches together.
 */
#define SHARE_MIN 0.005
#define DROPPED_SHARE_MAX 0.01

struct candidate {
	struct extent extent;
	const struct motion *motion; /* NULL if fixed */
	bool abandoned;
	bool dropped;
	bool transient; /* not used in every turn, for all we know */
};

struct fit {
	const struct touch_log *recent;
	struct candidate *candidates; /* by address */
	size_t n_candidates;
	struct motion motions[MOVERS_MAX];
	size_t n_motions;
	struct track track;
};

void layout_done(struct layout *layout)
{
	free(layout->regions);
	*layout = (struct layout){ 0 };
}

static double extent_bytes(const struct extent *extent)
{
	return extent->span.end - extent->span.start;
}

static double candidate_bytes(const struct candidate *candidate)
{
	return candidate->motion ? candidate->motion->mean_bytes : extent_bytes(&candidate->extent);
}

/* The fit's track must be the extent's. */
static bool is_abandoned(const struct fit *fit, const struct extent *extent)
{
	const struct track *track = &fit->track;
	uint64_t first = UINT64_MAX, last = 0;
	int pause = ABANDONED_TURNS_MIN / 2;

	FOREACH(touch, extent->touches, extent->n_touches) {
		first = MIN(first, touch->serial);
		last = MAX(last, touch->serial);
	}
	if ((fit->recent->serial - last) * extent->n_touches <
	    ABANDONED_TOUCHES * (last - first + 1))
		return false;

	for (size_t i = 1; i < track->n_visits; i++)
		pause = MAX(pause, track->visits[i].turn - track->visits[i - 1].turn);
	return track->n_visits == 0 || -track->visits[track->n_visits - 1].turn > 2 * pause;
}

/* A use that seems to lie across the boundary may also be two, at the ends of one iteration. */
static void fit_motion(struct fit *fit, const struct extent *extent, struct motion *motion)
{
	struct arc arc = fit->track.clock.arc;
	struct motion other;

	motion_fit(motion, &fit->track);
	if (fabsf(arc.overhang) < 0.1F)
		return;

	arc.centre = ARC_WHOLE.centre;
	arc.overhang = 0;
	track_fill(&fit->track, extent, fit->recent, arc);
	motion_fit(&other, &fit->track);
	if (other.mean_bytes < 0.8 * motion->mean_bytes)
		*motion = other;
}

static bool may_move(const struct fit *fit, const struct extent *extent)
{
	return extent->n_touches >= MOVING_TOUCHES_MIN &&
	       extent_bytes(extent) >= MOVING_BYTES_MIN && fit->n_motions < MOVERS_MAX;
}

static void examine(struct fit *fit, struct candidate *candidate)
{
	const struct extent *extent = &candidate->extent;
	const struct track *track = &fit->track;
	struct motion *motion = &fit->motions[fit->n_motions];

	candidate->transient = true;
	if (extent->n_touches < MOVING_TOUCHES_MIN / 2)
		return;

	track_fill(&fit->track, extent, fit->recent, arc_find(extent));
	candidate->abandoned = is_abandoned(fit, extent);
	candidate->transient = track->n_visits < MOVING_TOUCHES_MIN ||
	                       track->n_visits < ROW_DUTY_MAX * -track->visits[0].turn;
	if (candidate->abandoned || !may_move(fit, extent))
		return;

	fit_motion(fit, extent, motion);
	if (motion->kind != REGION_MOTION_FIXED) {
		candidate->motion = motion;
		fit->n_motions++;
	}
}

/* Whether one window slides along a row of extents. Each may have seemed to rotate, or to be left.
 */
static bool fit_row(struct fit *fit, const struct candidate *row, size_t n, struct candidate *ret)
{
	struct candidate whole = { .extent = row->extent };
	double apart_bytes = 0;
	struct motion motion;

	FOREACH(member, row, n) {
		extent_join(&whole.extent, &member->extent);
		apart_bytes += candidate_bytes(member);
	}
	if (n < 2 || whole.extent.n_touches < MOVING_TOUCHES_MIN ||
	    extent_bytes(&whole.extent) < MOVING_BYTES_MIN || fit->n_motions == MOVERS_MAX)
		return false;

	track_fill(&fit->track, &whole.extent, fit->recent, arc_find(&whole.extent));
	if (is_abandoned(fit, &whole.extent))
		return false;
	fit_motion(fit, &whole.extent, &motion);
	if (motion.kind != REGION_MOTION_SLIDING || motion.mean_bytes > 1.2 * apart_bytes)
		return false;

	fit->motions[fit->n_motions] = motion;
	whole.motion = &fit->motions[fit->n_motions++];
	*ret = whole;
	return true;
}

static size_t row_length(const struct candidate *row, size_t n)
{
	const struct function *function = extent_function(&row->extent);
	size_t i = 1;

	while (row->transient && i < n && row[i].transient &&
	       row[i].extent.backing == row->extent.backing && !row[i].extent.variable &&
	       extent_function(&row[i].extent) == function)
		i++;
	return i;
}

static void join_rows(struct fit *fit)
{
	struct candidate *candidates = fit->candidates;
	size_t n = 0;

	for (size_t i = 0, length; i < fit->n_candidates; i += length) {
		length = row_length(&candidates[i], fit->n_candidates - i);
		if (fit_row(fit, &candidates[i], length, &candidates[n])) {
			n++;
		} else {
			memmove(&candidates[n], &candidates[i], length * sizeof(*candidates));
			n += length;
		}
	}
	fit->n_candidates = n;
}

static bool is_plain(const struct candidate *candidate)
{
	return !candidate->motion && !candidate->abandoned;
}

/* Joins each fixed extent of at most `minor` touches to a neighbour within `gap_bytes`. */
static void bridge(struct fit *fit, double gap_bytes, size_t minor)
{
	struct candidate *last = fit->candidates;

	FOREACH(next, fit->candidates + 1, fit->n_candidates - 1) {
		if (is_plain(last) && is_plain(next) &&
		    extent_borders(&last->extent, &next->extent) &&
		    MIN(last->extent.n_touches, next->extent.n_touches) <= minor &&
		    less_by(next->extent.span.start, last->extent.span.end) <= gap_bytes &&
		    (minor > BRIDGE_TOUCHES || !(last->extent.variable || next->extent.variable)))
			extent_join(&last->extent, &next->extent);
		else
			*++last = *next;
	}
	fit->n_candidates = last + 1 - fit->candidates;
}

/* Marks the fixed extents below both limits, and returns their touches. */
static double drop_small(struct fit *fit, double least_touches, double least_bytes)
{
	double dropped = 0;

	FOREACH(candidate, fit->candidates, fit->n_candidates) {
		candidate->dropped = is_plain(candidate) &&
		                     candidate->extent.n_touches < least_touches &&
		                     extent_bytes(&candidate->extent) < least_bytes;
		dropped += candidate->dropped ? candidate->extent.n_touches : 0;
	}
	return dropped;
}

static bool is_kept(const struct candidate *candidate)
{
	return !candidate->abandoned && !candidate->dropped;
}

/* There must be some room for the second ranges of regions that move. */
static bool fits_in_prediction(const struct fit *fit)
{
	size_t ranges = 0, movers = 0;

	FOREACH(candidate, fit->candidates, fit->n_candidates) {
		ranges += is_kept(candidate);
		movers += candidate->motion != NULL;
	}
	return ranges + MIN(movers, SPARE_RANGES) <= PREDICTION_REGIONS_MAX;
}

/* Raises the gaps that are bridged and the touches that a region needs together, until all fit. */
static void economise(struct fit *fit)
{
	double bytes = 0, touches = 0, gap_bytes, least, scale = 1;

	FOREACH(candidate, fit->candidates, fit->n_candidates)
		if (!candidate->abandoned) {
			bytes += candidate_bytes(candidate);
			touches += candidate->extent.n_touches;
		}
	gap_bytes = BRIDGE_TOUCHES * fmax(bytes / touches, PAGE_BYTES);

	bridge(fit, gap_bytes, BRIDGE_TOUCHES);
	least = SHARE_MIN * touches;
	while (drop_small(fit, least, SHARE_MIN * bytes) > DROPPED_SHARE_MAX * touches)
		least /= 2;

	while (!fits_in_prediction(fit)) {
		scale *= 1.5;
		bridge(fit, gap_bytes * scale, BRIDGE_TOUCHES * scale);
		drop_small(fit, scale / 4, INFINITY);
	}
}

static double overlap(struct span a, struct span b)
{
	return less_by(MIN(a.end, b.end), MAX(a.start, b.start));
}

/* The region of the last fit that an extent shares most with, unless another extent shares more. */
static const struct region *find_earlier(const struct layout *layout, const struct fit *fit,
                                         const struct candidate *candidate)
{
	const struct region *best = NULL;
	double most = 0;

	FOREACH(region, layout->regions, layout->n_regions)
		if (overlap(region->span, candidate->extent.span) > most) {
			most = overlap(region->span, candidate->extent.span);
			best = region;
		}
	if (best)
		FOREACH(rival, fit->candidates, fit->n_candidates) {
			double shared = overlap(best->span, rival->extent.span);

			if (is_kept(rival) &&
			    (shared > most || (shared == most && rival < candidate)))
				return NULL;
		}
	return best;
}

static int find_candidates(struct fit *fit, struct image *image)
{
	const struct touch_log *recent = fit->recent;
	CLEANUP(freep) struct extent *extents = malloc(recent->n_touches * sizeof(*extents));

	if (!extents)
		return -ENOMEM;
	fit->n_candidates = extents_find(recent->touches, recent->n_touches, image, extents);
	fit->candidates = calloc(fit->n_candidates, sizeof(*fit->candidates));
	if (!fit->candidates)
		return -ENOMEM;

	for (size_t i = 0; i < fit->n_candidates; i++) {
		fit->candidates[i].extent = extents[i];
		examine(fit, &fit->candidates[i]);
	}
	join_rows(fit);
	return 0;
}

static void fit_free(struct fit *fit)
{
	free(fit->candidates);
	free(fit);
}
DEFINE_CLEANUP(struct fit *, fit_free);

int layout_fit(struct layout *layout, struct touch_log *recent, struct image *image,
               struct job_ids *ids)
{
	CLEANUP(fit_freep) struct fit *fit = calloc(1, sizeof(*fit));
	CLEANUP(layout_done) struct layout fresh = { 0 };

	fresh.regions = calloc(PREDICTION_REGIONS_MAX, sizeof(*fresh.regions));
	if (!fit || !fresh.regions)
		return -ENOMEM;
	fit->recent = recent;
	if (radix_sort(recent->touches, recent->n_touches, sizeof(struct touch)) < 0 ||
	    find_candidates(fit, image) < 0)
		return -ENOMEM;
	economise(fit);

	FOREACH(candidate, fit->candidates, fit->n_candidates) {
		const struct region *earlier;
		struct region *region;

		if (!is_kept(candidate))
			continue;
		earlier = find_earlier(layout, fit, candidate);
		region = &fresh.regions[fresh.n_regions++];
		region->id = earlier ? earlier->id : ++ids->region;
		if (candidate->motion) {
			region->motion = *candidate->motion;
		} else {
			region->motion.kind = REGION_MOTION_FIXED;
			region->motion.clock.arc = arc_find(&candidate->extent);
		}
		region_describe(region, &candidate->extent, recent, image, earlier);
	}

	layout_done(layout);
	layout->n_regions = fresh.n_regions;
	layout->regions = TAKE_PTR(fresh.regions);
	return 0;
}

size_t layout_predict(const struct layout *layout, uint64_t index, uint64_t count,
                      struct event_region ret[PREDICTION_REGIONS_MAX])
{
	double total = 0;
	size_t n = 0;

	for (size_t i = 0; i < layout->n_regions; i++) {
		struct event_region ranges[REGION_RANGES_MAX];
		size_t n_ranges = region_predict(&layout->regions[i], index, count, ranges);
		size_t room = PREDICTION_REGIONS_MAX - n - (layout->n_regions - i - 1);

		FOREACH(range, ranges, MIN(n_ranges, room)) {
			total += range->share;
			ret[n++] = *range;
		}
	}
	FOREACH(range, ret, n)
		range->share /= total;
	return n;
}
