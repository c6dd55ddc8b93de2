/* SPDX-License-Identifier: MIT */
#include "analysis/memory/region.h"
#include <math.h>

/* A smaller part of a use beyond the boundary is the boundary's own noise. */
#define OVERHANG_MIN 0.15

/* Without a direction the whole neighbouring window is at stake, and must be worth more. */
#define OVERHANG_UNDIRECTED_MIN 0.3

/* A shift is made when it explains three quarters of the touches of two failed steps. */
#define SLIP_STEPS 2
#define SLIP_TOUCHES_MIN 3

/* A window that has never wrapped and jumps back further is wrapping, which the next fit must see.
 */
#define DRIFT_SLIP_MAX 1

#define SHORT_TOUCH_LOG_STEPS 64

static bool set_range(struct event_region *range, const struct region *region,
                      struct window_ends window)
{
	double start = region->span.start + window.low, end = region->span.start + window.high;
	uint64_t first_page = CLAMP(start, 0, ADDRESS_LIMIT) / PAGE_BYTES;
	uint64_t end_page = ceil(CLAMP(end, 0, ADDRESS_LIMIT) / PAGE_BYTES);

	range->start = MAX(first_page * PAGE_BYTES, region->bounds.start);
	range->end = MIN(end_page * PAGE_BYTES, region->bounds.end);
	return range->end > range->start;
}

/*
 * Where the boundary cuts a use, an iteration also holds the end of the use before, or the start
 * of the next. The main use is still predicted whole: it is one array to whoever acts on it.
 */
static bool place_overhang(const struct region *region, int64_t turn, struct window_ends *ret)
{
	double overhang = region->motion.clock.arc.overhang;
	int direction = walk_direction(&region->walk);
	struct window_ends windows[2];
	double bytes;

	if (fabs(overhang) < (direction ? OVERHANG_MIN : OVERHANG_UNDIRECTED_MIN) ||
	    region->motion.kind == REGION_MOTION_GROWING ||
	    motion_place(&region->motion, overhang > 0 ? turn - 1 : turn + 1, 1, windows) == 0)
		return false;

	*ret = windows[0];
	bytes = fabs(overhang) * (ret->high - ret->low);
	if (direction * overhang > 0)
		ret->low = ret->high - bytes;
	else if (direction * overhang < 0)
		ret->high = ret->low + bytes;
	return true;
}

static size_t place(const struct region *region, uint64_t index, uint64_t count,
                    struct event_region ret[REGION_RANGES_MAX])
{
	const struct motion *motion = &region->motion;
	int64_t turn = turn_clock_read(&motion->clock, index);
	int64_t last = turn_clock_read(&motion->clock, index + count - 1);
	struct window_ends windows[2];
	size_t n_windows = motion_place(motion, turn, last - turn + 1, windows), n = 0;
	double bytes = 0, overhang = 0;
	struct event_region range = ret[0];

	FOREACH(window, windows, n_windows)
		bytes += window->high - window->low;
	FOREACH(window, windows, n_windows)
		if (set_range(&range, region, *window)) {
			range.share = region->weight * (window->high - window->low) / bytes;
			ret[n++] = range;
		}

	if (count == 1 && place_overhang(region, turn, windows) &&
	    set_range(&range, region, *windows)) {
		overhang = fabsf(motion->clock.arc.overhang);
		FOREACH(other, ret, n)
			other->share *= 1 - overhang;
		range.share = region->weight * overhang;
		ret[n++] = range;
	}
	return n;
}

size_t region_predict(const struct region *region, uint64_t index, uint64_t count,
                      struct event_region ret[REGION_RANGES_MAX])
{
	const struct event_region_loads *loads = &region->loads;

	ret[0] = (struct event_region){
		.region = region->id,
		.start = region->span.start,
		.end = region->span.end,
		.share = region->weight,
		.access = region->access ?: REGION_ACCESS_READ,
		.pattern = walk_pattern(&region->walk) ?: REGION_PATTERN_RANDOM,
		.phases = region->phases,
		.n_phases = region->n_phases,
		.name = region->name,
		.motion = region->fresh ? REGION_MOTION_FRESH : region->motion.kind,
		.backing = region->backing,
		.from = region->motion.clock.arc.from,
		.to = region->motion.clock.arc.to,
		.loads = isnan(loads->latency_cycles) && isnan(loads->ram_share) ? NULL : loads,
	};
	return region->motion.kind == REGION_MOTION_FIXED ? 1 : place(region, index, count, ret);
}

static bool explains(const struct region *region, const struct touch *touch, int shift)
{
	const struct turn_clock *clock = &region->motion.clock;

	return motion_covers(&region->motion,
	                     turn_clock_read(clock, arc_index(&clock->arc, touch)) + shift,
	                     (int64_t)(touch->address - region->span.start));
}

static bool may_own(const struct region *region, const struct touch *touch)
{
	return touch->address >= region->bounds.start && touch->address < region->bounds.end &&
	       (region->bounds.end == region->span.end || touch->function == region->function);
}

static void vote(struct region *region, const struct touch *touch)
{
	int reach =
		region->motion.period || region->motion.lap > 0 ? REGION_SLIP_MAX : DRIFT_SLIP_MAX;
	bool explained = false;

	for (int shift = -reach; shift <= reach; shift++)
		if (explains(region, touch, shift)) {
			region->slip.votes[REGION_SLIP_MAX + shift]++;
			explained = true;
		}
	region->slip.touches += explained;
}

/* The smallest of the shifts with the most votes, or 0 if even those are few. */
static int elect_shift(const struct slip *slip)
{
	const unsigned *votes = slip->votes + REGION_SLIP_MAX;
	int best = 0;

	for (int size = 1; size <= REGION_SLIP_MAX; size++) {
		if (votes[size] > votes[best])
			best = size;
		if (votes[-size] > votes[best])
			best = -size;
	}
	return 4 * votes[best] >= 3 * slip->touches ? best : 0;
}

/* The log is renumbered too, so that the next fit finds one unbroken motion. */
static void shift_region(struct region *region, struct touch_log *recent, int shift)
{
	uint64_t iterations = shift * region->motion.clock.grain;

	FOREACH(touch, recent->touches, recent->n_touches)
		if (touch->serial < region->slip.agreed_serial && may_own(region, touch) &&
		    (explains(region, touch, 0) ||
		     (touch->address >= region->span.start && touch->address < region->span.end)))
			touch->index -= iterations;
	region->motion.clock.origin -= iterations;
}

void region_follow(struct region *region, struct touch_log *recent, size_t n_new)
{
	const struct touch *touches = recent->touches + recent->n_touches - n_new;
	struct slip *slip = &region->slip;
	unsigned hits = 0, earlier = slip->touches;
	int shift;

	if (region->motion.kind != REGION_MOTION_ROTATING &&
	    region->motion.kind != REGION_MOTION_SLIDING)
		return;
	FOREACH(touch, touches, n_new) {
		if (!may_own(region, touch))
			continue;
		if (explains(region, touch, 0))
			hits++;
		else
			vote(region, touch);
	}

	if (hits > 0 && hits >= slip->touches - earlier) {
		*slip = (struct slip){ .agreed_serial = recent->serial };
		return;
	}
	slip->steps += slip->touches > earlier;
	if (slip->steps < SLIP_STEPS || slip->touches < SLIP_TOUCHES_MIN)
		return;

	shift = elect_shift(slip);
	if (shift)
		shift_region(region, recent, shift);
	*slip = (struct slip){ .agreed_serial = shift ? recent->serial : slip->agreed_serial };
}

/*
 * An index that is one off hardly bends a line, but hides a rotation for as long as it stays. A
 * long log outweighs the new touches until region_follow() has renumbered it; a short one does
 * not.
 */
void region_settle(struct region *region, struct touch_log *recent)
{
	enum region_motion kind = region->motion.kind;
	bool may_rotate = kind == REGION_MOTION_FIXED || kind == REGION_MOTION_ROTATING;

	FOREACH(touch, recent->touches, recent->n_touches) {
		if (touch->address < region->span.start || touch->address >= region->span.end)
			continue;
		touch->index = arc_index(&region->motion.clock.arc, touch);
		touch->placed = false;
		touch->undated |= may_rotate && recent->steps < SHORT_TOUCH_LOG_STEPS;
	}
	region->motion.clock.arc = ARC_WHOLE;
}
