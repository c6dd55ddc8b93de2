/* SPDX-License-Identifier: MIT */

/*
 * Extents of sampled addresses are in use. One is periodic if the steps in which it was seen agree
 * modulo some period better than chance allows: m steps do so with a probability of p^(1 - m).
 * What is resident and lies between the extents is cold. How sure that is, is the chance that a
 * sweep over it in each step, at the speed of memory, would have been sampled by now. Where
 * that is not likely, no sample says nothing, and the range is left out.
 */

#include "analysis/memory/survey.h"
#include "analysis/memory/origins.h"
#include "analysis/phase/label.h"
#include "util/map.h"
#include "util/radix.h"
#include "util/text.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

#define SWEEP_BYTES_PER_NS 20.0

/* A larger range is taken to come from memory, and so no faster than that. */
#define CACHED_BYTES_MAX (16 * MIB)

/*
 * In nats, beyond what trying every period makes likely: against a use in every step, which is the
 * usual thing, and against one now and then. And the steps that may disagree.
 */
#define AGAINST_ALWAYS 7.0
#define AGAINST_SOMETIMES 4.0
#define STRAY_STEPS_SHARE 0.15
#define VISITS_MAX 64

/* With fewer touches, an extent may be a stray one of a large table. */
#define ARRAY_TOUCHES_MIN 12

/* An extent has been left once it has missed so many touches. */
#define LEFT_TOUCHES 10

/* The end of an array is uncertain by this many mean gaps between its touches, and is not cold. */
#define EDGE_GAPS 4

#define COLD_BYTES_MIN (512 * KIB)
#define COLD_SURE_MIN 0.99

struct range {
	struct extent extent; /* without touches where it is cold */
	uint64_t period;
	uint64_t last_index; /* of a use at that period */
	bool scattered;      /* it is made of stray touches */
};

struct ranges {
	struct range *items;
	size_t n;
};

void residents_add(struct residents *residents, const struct record_resident *mapping)
{
	if (mapping->first)
		residents->n = 0;
	if (residents->n < RESIDENT_MAPPINGS_MAX && mapping->start < mapping->end)
		residents->mappings[residents->n++] = *mapping;
}

static uint64_t span_bytes(struct span span)
{
	return less_by(span.end, span.start);
}

static struct span span_common(struct span a, struct span b)
{
	return (struct span){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

/* Up to VISITS_MAX of the steps in which it was seen, the latest first. */
static size_t find_visits(const struct extent *extent, uint64_t ret[static VISITS_MAX])
{
	size_t n = 0;

	FOREACH(touch, extent->touches, extent->n_touches) {
		size_t at = 0;

		if (!touch->placed)
			continue;
		while (at < n && ret[at] > touch->index)
			at++;
		if (at == VISITS_MAX || (at < n && ret[at] == touch->index))
			continue;
		n = MIN(n + 1, VISITS_MAX);
		memmove(ret + at + 1, ret + at, (n - 1 - at) * sizeof(*ret));
		ret[at] = touch->index;
	}
	return n;
}

static size_t count_agreeing(const uint64_t *visits, size_t n, uint64_t visit, uint64_t period)
{
	size_t agreeing = 0;

	FOREACH(other, visits, n)
		agreeing += *other % period == visit % period;
	return agreeing;
}

/* Of a use in every step, each touch would fall anywhere. Of one now and then, each visit would. */
static bool is_period(const struct extent *extent, const uint64_t *visits, size_t n, uint64_t visit,
                      uint64_t period)
{
	double agreeing = (double)count_agreeing(visits, n, visit, period), touches = 0;
	double each = log((double)period), trials = log((double)n);

	if (agreeing < (1 - STRAY_STEPS_SHARE) * (double)n ||
	    (agreeing - 2) * each <= AGAINST_SOMETIMES + trials)
		return false;
	FOREACH(touch, extent->touches, extent->n_touches)
		touches += touch->placed && touch->index % period == visit % period;
	return (touches - 2) * each > AGAINST_ALWAYS + trials;
}

/* The period divides the distance between two of the latest visits, one of which may be a stray. */
static void find_period(struct range *range)
{
	uint64_t visits[VISITS_MAX];
	size_t n = find_visits(&range->extent, visits);

	for (size_t i = 0; n > 2 && i < MIN(n - 1, 3); i++) {
		uint64_t distance = visits[i] - visits[i + 1];

		for (uint64_t parts = 1;
		     parts <= VISITS_MAX && distance / parts > MAX(range->period, 1); parts++) {
			uint64_t period = distance / parts;

			if (distance % parts == 0 &&
			    is_period(&range->extent, visits, n, visits[i], period)) {
				range->period = period;
				range->last_index = visits[i];
			}
		}
	}
}

static bool is_left(const struct range *range, const struct touch_log *recent)
{
	uint64_t first = UINT64_MAX, last = 0;

	if (range->period)
		return recent->index - range->last_index > LEFT_TOUCHES * range->period;

	FOREACH(touch, range->extent.touches, range->extent.n_touches) {
		first = MIN(first, touch->serial);
		last = MAX(last, touch->serial);
	}
	return recent->serial - last > recent->n_touches / 2 &&
	       (recent->serial - last) * (range->extent.n_touches - 1) >
	               LEFT_TOUCHES * (last - first + recent->n_touches / 8);
}

/* Strays side by side are one table that is used at random, and nothing between them is cold. */
static void join_ranges(struct ranges *used, uint64_t gap_bytes)
{
	size_t n = 0;

	FOREACH(next, used->items, used->n) {
		struct range *last = n > 0 ? &used->items[n - 1] : NULL;
		bool stray = next->extent.n_touches < ARRAY_TOUCHES_MIN;

		if (last && last->period == next->period && last->last_index == next->last_index &&
		    extent_borders(&last->extent, &next->extent) &&
		    ((stray && last->scattered) ||
		     ((stray || last->scattered || gap_bytes > COLD_BYTES_MIN) &&
		      less_by(next->extent.span.start, last->extent.span.end) < gap_bytes))) {
			extent_join(&last->extent, &next->extent);
			last->scattered &= stray;
		} else {
			used->items[n++] = *next;
		}
	}
	used->n = n;
}

/* Strays that keep one period together are an array that has been seen only a few times. */
static void find_seldom_arrays(struct ranges *used)
{
	FOREACH(range, used->items, used->n) {
		if (!range->scattered || range->period)
			continue;
		find_period(range);
		if (!range->period)
			continue;
		range->scattered = false;
		extent_estimate_span(&range->extent,
		                     range > used->items ? range[-1].extent.span.end : 0,
		                     range + 1 < used->items + used->n ? range[1].extent.span.start
		                                                       : UINT64_MAX);
	}
}

static uint64_t edge_bytes(const struct range *range)
{
	return (range->scattered ? 1 : EDGE_GAPS) * span_bytes(range->extent.span) /
	       range->extent.n_touches;
}

static void add_range(struct ranges *all, struct range range)
{
	if (all->n < SURVEY_RANGES_MAX)
		all->items[all->n] = range;
	all->n++;
}

static void add_cold(struct ranges *all, const struct residents *residents, struct span unused,
                     uint64_t least_bytes)
{
	FOREACH(mapping, residents->mappings, residents->n) {
		struct span span =
			span_common(unused, (struct span){ mapping->start, mapping->end });

		if (span_bytes(span) >= least_bytes)
			add_range(all, (struct range){ .extent.span = span });
	}
}

/* Counts on where there is no room. */
static void lay_out(struct ranges *all, const struct ranges *used,
                    const struct residents *residents, uint64_t least_bytes, size_t least_touches)
{
	uint64_t from = 0;

	all->n = 0;
	FOREACH(range, used->items, used->n) {
		uint64_t edge = edge_bytes(range);

		add_cold(all, residents,
		         (struct span){ from, less_by(range->extent.span.start, edge) },
		         least_bytes);
		if (range->extent.n_touches >= least_touches)
			add_range(all, *range);
		from = range->extent.span.end + edge;
	}
	add_cold(all, residents, (struct span){ from, UINT64_MAX }, least_bytes);
}

/* `steps` are those that the log spans and that use the extent. */
static struct event_use describe_use(const struct extent *extent, uint32_t phase, size_t n_touches,
                                     double steps)
{
	double limit = span_bytes(extent->span) > CACHED_BYTES_MAX ? SWEEP_BYTES_PER_NS : INFINITY;
	double traffic = 0;
	struct event_use use = { .phase = phase };
	uint64_t low = 0, high = 0, n = 0;

	FOREACH(touch, extent->touches, extent->n_touches)
		if (touch->phase == phase) {
			use.access |= (touch->read ? REGION_ACCESS_READ : 0) |
			              (touch->write ? REGION_ACCESS_WRITE : 0);
			low = n++ == 0 ? touch->address : low;
			high = touch->address;
			traffic += touch->cpu_ns * fmin(touch->bytes_per_ns, limit);
		}
	if (2 * n >= ARRAY_TOUCHES_MIN) {
		use.bytes = MIN((high - low) / (n - 1) * (n + 1) + 1, span_bytes(extent->span));
		use.traffic_bytes = (uint64_t)fmin(traffic / steps, 0x1p62);
	}
	use.share = (double)n / (double)n_touches;
	return use;
}

/* The busiest first. */
static size_t describe_uses(const struct extent *extent, size_t n_touches, double steps,
                            struct event_use ret[static SURVEY_USES_MAX])
{
	CLEANUP(map_done) struct map seen = MAP_OF(bool);
	size_t n = 0;

	FOREACH(touch, extent->touches, extent->n_touches) {
		struct event_use use;
		size_t at = 0;

		if (touch->phase == 0 || map_find(&seen, touch->phase) ||
		    !map_ensure(&seen, touch->phase))
			continue;
		use = describe_use(extent, touch->phase, n_touches, steps);
		while (at < n && ret[at].share >= use.share)
			at++;
		if (at == SURVEY_USES_MAX)
			continue;
		n = MIN(n + 1, SURVEY_USES_MAX);
		memmove(ret + at + 1, ret + at, (n - 1 - at) * sizeof(*ret));
		ret[at] = use;
	}
	return n;
}

static double used_bytes(const struct ranges *all, struct span mapping)
{
	double bytes = 0;

	FOREACH(range, all->items, all->n)
		if (range->extent.n_touches > 0)
			bytes += (double)span_bytes(span_common(range->extent.span, mapping));
	return bytes;
}

/* A mapping's pages lie in its used ranges first. The rest are taken to be spread evenly. */
static void describe_pages(const struct residents *residents, const struct ranges *all,
                           const struct extent *extent, struct event_range *ret,
                           uint64_t nodes[static SURVEY_NODES_MAX])
{
	double bytes = 0, huge = 0, unknown = (double)span_bytes(extent->span);
	uint64_t mask = 0;

	FOREACH(mapping, residents->mappings, residents->n) {
		struct span whole = { mapping->start, mapping->end };
		double common = (double)span_bytes(span_common(extent->span, whole));
		double used = common > 0 ? used_bytes(all, whole) : 0,
		       resident = (double)mapping->bytes;
		double density =
			extent->n_touches > 0
				? resident / fmax(used, 1)
				: (resident - used) / fmax((double)span_bytes(whole) - used, 1);
		double part = common * CLAMP(density, 0, 1);

		bytes += part;
		huge += part * (double)mapping->huge_bytes / fmax(resident, 1);
		unknown -= common;
		mask |= common > 0 ? mapping->nodes : 0;
	}
	ret->resident_bytes = (uint64_t)(bytes + fmax(unknown, 0));
	ret->huge_share = bytes > 0 ? huge / bytes : NAN;
	for (ret->nodes = nodes; mask && ret->n_nodes < SURVEY_NODES_MAX; mask &= mask - 1)
		nodes[ret->n_nodes++] = __builtin_ctzll(mask);
}

static void describe_name(const struct survey_input *input, const struct extent *extent,
                          struct event_range *ret, char name[static REGION_NAME_SIZE])
{
	struct span span = extent->span;
	struct area area = { .backing = extent->backing };
	char origin[96];

	input->image->area_at(input->image, span.start + span_bytes(span) / 2, &area);
	ret->backing = area.backing ?: extent->backing;
	if (area.name)
		text_copy(name, REGION_NAME_SIZE, area.name);
	else if (ret->backing != REGION_BACKING_STACK &&
	         origins_name(input->recent->origins, span, input->image, origin, sizeof(origin)))
		snprintf(name, REGION_NAME_SIZE, "from %s", origin);
	else if (extent->n_touches > 0 && ret->backing != REGION_BACKING_STACK)
		snprintf(name, REGION_NAME_SIZE, "used by %.90s",
		         function_label(extent_function(extent)).text);
	else
		text_copy(name, REGION_NAME_SIZE, region_backing_names[ret->backing]);
	ret->name = name;

	FOREACH(region, input->layout->regions,
	        extent->n_touches > 0 ? input->layout->n_regions : 0)
		if (2 * span_bytes(span_common(span, region->span)) > span_bytes(span))
			ret->region = region->id;
}

static void describe(const struct survey_input *input, const struct ranges *all,
                     const struct range *range, double steps, struct survey *survey)
{
	size_t at = survey->event.n_regions++, n_touches = input->recent->n_touches;
	struct event_range *ret = &survey->ranges[at];
	const struct extent *extent = &range->extent;
	double sweeps;

	*ret = (struct event_range){
		.start = extent->span.start,
		.end = extent->span.end,
		.temperature = range->period ? TEMPERATURE_PERIODIC : TEMPERATURE_HOT,
		.period = range->period,
		.sure = NAN,
		.uses = survey->uses[at],
		.n_uses = describe_uses(extent, n_touches,
		                        fmax(steps / (double)MAX(range->period, 1), 1),
		                        survey->uses[at]),
	};
	describe_pages(input->residents, all, extent, ret, survey->nodes[at]);
	describe_name(input, extent, ret, survey->names[at]);
	if (range->period)
		ret->next_index = range->last_index +
		                  roundup(input->recent->index - range->last_index, range->period);
	if (extent->n_touches > 0)
		return;

	sweeps = (double)ret->resident_bytes / SWEEP_BYTES_PER_NS / fmax(input->step_ns, 1);
	ret->temperature = TEMPERATURE_COLD;
	ret->sure = -expm1(-sweeps * (double)n_touches / SAMPLE_ACCESSES_MAX);
	if (ret->sure < COLD_SURE_MIN)
		survey->event.n_regions--;
}

int survey_make(const struct survey_input *input, struct survey *ret)
{
	struct touch_log *recent = input->recent;
	CLEANUP(freep) struct extent *extents = calloc(recent->n_touches + 1, sizeof(*extents));
	CLEANUP(freep) struct range *items = NULL;
	struct range laid[SURVEY_RANGES_MAX];
	struct ranges used = { 0 }, all = { laid, 0 };
	uint64_t oldest = recent->index;
	size_t n;

	if (!extents || radix_sort(recent->touches, recent->n_touches, sizeof(struct touch)) < 0)
		return -ENOMEM;
	n = extents_find(recent->touches, recent->n_touches, input->image, extents);
	used.items = items = calloc(n + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;

	FOREACH(extent, extents, n) {
		struct range range = { .extent = *extent,
			               .scattered = extent->n_touches < ARRAY_TOUCHES_MIN };

		find_period(&range);
		if (!is_left(&range, recent))
			items[used.n++] = range;
	}
	for (uint64_t scale = 1; scale == 1 || all.n > SURVEY_RANGES_MAX; scale *= 2) {
		join_ranges(&used, scale * COLD_BYTES_MIN);
		find_seldom_arrays(&used);
		lay_out(&all, &used, input->residents, scale * COLD_BYTES_MIN, 2 * scale);
	}

	ret->event = (struct event_memory){ .index = recent->index,
		                            .addresses = recent->n_touches,
		                            .regions = ret->ranges };
	FOREACH(touch, recent->touches, recent->n_touches)
		oldest = MIN(oldest, touch->index);
	FOREACH(range, all.items, all.n)
		describe(input, &all, range, (double)(recent->index - oldest), ret);
	return 0;
}
