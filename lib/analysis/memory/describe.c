/* SPDX-License-Identifier: MIT */

/* What a region's touches say about it, beyond where it is. */

#include "analysis/memory/origins.h"
#include "analysis/memory/region.h"
#include "analysis/phase/label.h"
#include "util/format.h"
#include "util/text.h"
#include <math.h>
#include <stdio.h>

/* Touches that are asked for their function or phase, and the share that a listed phase needs. */
#define POLL_SIZE 48
#define PHASE_SHARE_MIN 0.08

/* Memory is new in each step if page faults take this share of its recent touches. */
#define FRESH_SHARE_MIN 0.15
#define FRESH_TOUCHES_MIN 4

/* Fewer pairs of close samples do not outweigh what denser sampling once showed. */
#define QUICK_MOVES_MIN 64

/* The size in a name stands until it is this far off. */
#define NAME_TOLERANCE 0.02

struct poll {
	struct poll_entry {
		uint64_t key;
		size_t votes;
		const struct touch *witness;
	} entries[POLL_SIZE]; /* the most votes first */
	size_t n_entries;
	size_t n_votes;
};

static void poll_vote(struct poll *poll, uint64_t key, const struct touch *touch)
{
	struct poll_entry entry = { key, 0, touch };
	size_t i = 0;

	while (i < poll->n_entries && poll->entries[i].key != key)
		i++;
	if (i < poll->n_entries)
		entry = poll->entries[i];
	else
		poll->n_entries++;
	entry.votes++;
	for (; i > 0 && poll->entries[i - 1].votes < entry.votes; i--)
		poll->entries[i] = poll->entries[i - 1];
	poll->entries[i] = entry;
}

static void poll_take(struct poll *poll, const struct extent *extent, bool by_phase)
{
	poll->n_entries = 0;
	poll->n_votes = MIN(extent->n_touches, POLL_SIZE);
	for (size_t i = 0; i < poll->n_votes; i++) {
		const struct touch *touch = &extent->touches[i * extent->n_touches / poll->n_votes];

		poll_vote(poll, by_phase ? touch->phase : (uintptr_t)touch->function, touch);
	}
}

const struct function *extent_function(const struct extent *extent)
{
	struct poll poll;

	poll_take(&poll, extent, false);
	return poll.n_entries > 0 ? poll.entries[0].witness->function : NULL;
}

static void find_phases(struct region *region, const struct extent *extent)
{
	struct poll poll;

	poll_take(&poll, extent, true);
	FOREACH(entry, poll.entries, MIN(poll.n_entries, REGION_PHASES_MAX))
		if (entry->key && entry->votes >= PHASE_SHARE_MIN * poll.n_votes)
			region->phases[region->n_phases++] = entry->key;
}

static void find_use(struct region *region, const struct extent *extent,
                     const struct touch_log *recent)
{
	uint64_t recent_serial = recent->serial - recent->n_touches / 2;
	double lately = 0, faults = 0, timed = 0, cycles = 0, located = 0, from_ram = 0;

	FOREACH(touch, extent->touches, extent->n_touches) {
		region->access |= (touch->read ? REGION_ACCESS_READ : 0) |
		                  (touch->write ? REGION_ACCESS_WRITE : 0);
		walk_add(&region->walk, touch->move);
		lately += touch->serial >= recent_serial;
		faults += touch->serial >= recent_serial && touch->kernel;

		/* Of a store, Intel's CPUs tell only whether it hit L1. */
		if (!touch->read)
			continue;
		timed += touch->latency_cycles > 0;
		cycles += touch->latency_cycles;
		located += touch->level != MEMORY_LEVEL_UNKNOWN;
		from_ram += touch->level == MEMORY_LEVEL_RAM;
	}
	region->fresh = extent->backing != REGION_BACKING_FILE &&
	                extent->backing != REGION_BACKING_STACK && !extent->variable &&
	                faults >= fmax(FRESH_TOUCHES_MIN, FRESH_SHARE_MIN * lately);
	region->loads.latency_cycles = timed > 0 ? cycles / timed : NAN;
	region->loads.ram_share = located > 0 ? from_ram / located : NAN;
}

static void find_name(struct region *region, const struct extent *extent,
                      const struct touch_log *recent, struct image *image)
{
	char origin[80];
	uint64_t middle = extent->touches[extent->n_touches / 2].address;
	struct area area;

	region->named_bytes = region->motion.kind == REGION_MOTION_SLIDING && !region->motion.lap
	                              ? region->motion.mean_bytes
	                              : region->span.end - region->span.start;
	if (extent->backing == REGION_BACKING_STACK)
		text_copy(region->name, sizeof(region->name), "stack");
	else if ((extent->variable || extent->backing == REGION_BACKING_FILE) &&
	         image->area_at(image, middle, &area) && area.name)
		text_copy(region->name, sizeof(region->name), area.name);
	else if (origins_name(recent->origins, region->span, image, origin, sizeof(origin)))
		snprintf(region->name, sizeof(region->name), "%.12s from %s",
		         format_bytes(region->named_bytes).text, origin);
	else
		snprintf(region->name, sizeof(region->name), "%s%s used by %.60s",
		         format_bytes(region->named_bytes).text,
		         extent->backing == REGION_BACKING_HEAP ? " of heap" : "",
		         function_label(region->function).text);
}

static void inherit(struct region *region, const struct region *earlier)
{
	uint64_t *quick = region->walk.moves[true];

	if (quick[0] + quick[1] < QUICK_MOVES_MIN &&
	    quick[0] + quick[1] < earlier->walk.moves[true][0] + earlier->walk.moves[true][1])
		memcpy(quick, earlier->walk.moves[true], sizeof(earlier->walk.moves[true]));

	if (region->function == earlier->function && region->backing == earlier->backing &&
	    fabs((double)region->named_bytes / earlier->named_bytes - 1) < NAME_TOLERANCE) {
		memcpy(region->name, earlier->name, sizeof(region->name));
		region->named_bytes = earlier->named_bytes;
	}
}

/* A window that moves on in anonymous memory may be heading for a mapping yet to be made. */
static struct span find_bounds(const struct region *region, const struct extent *extent)
{
	const struct motion *motion = &region->motion;

	if (motion->lap > 0 || (motion->speed.low == 0 && motion->speed.high == 0))
		return extent->span;
	if (extent->variable || extent->backing == REGION_BACKING_FILE)
		return extent->area;
	return (struct span){ 0, ADDRESS_LIMIT };
}

void region_describe(struct region *region, const struct extent *extent,
                     const struct touch_log *recent, struct image *image,
                     const struct region *earlier)
{
	const struct motion *motion = &region->motion;

	region->span = extent->span;
	region->bounds = find_bounds(region, extent);
	region->slip.agreed_serial = recent->serial;
	region->weight = extent->n_touches;
	if (motion->period)
		region->weight *= (double)motion->period / motion->n_places;
	region->function = extent_function(extent);
	region->backing = extent->backing;
	find_phases(region, extent);
	find_use(region, extent, recent);
	find_name(region, extent, recent, image);
	if (earlier)
		inherit(region, earlier);
}
