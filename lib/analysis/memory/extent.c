/* SPDX-License-Identifier: MIT */

/*
 * Samples fall on an array nearly uniformly, so the gaps between its sorted addresses are
 * exponential. The addresses are cut at gaps far too long for that, at the ends of mappings and
 * variables, around strays, and where two arrays abut but no instruction touches both.
 */

#include "analysis/memory/extent.h"
#include <math.h>

/*
 * A gap is cold if it exceeds most of its neighbours on each side by this factor. Within an array
 * that happens to about one gap in 50,000.
 */
#define COLD_FACTOR 24
#define NEIGHBOURS 15

/* A few addresses far apart are no evidence for the memory between them. */
#define SCATTER_TOUCHES 12
#define SCATTER_GAP_BYTES MIB

/* Nor are strays beside an array, which leave one gap too large a share of the whole. */
#define SCATTER_SHARE_MIN 0.25
#define SCATTER_CHANCE 1e-4

/* Each side of a cut between instructions is a real array. */
#define ABUTTING_TOUCHES_MIN 16
#define ABUTTING_BYTES_MIN (64 * KIB)
#define SITE_SLOTS 512

struct finder {
	struct image *image;
	struct extent *extents;
	size_t n_extents;
	struct extent pending; /* may yet be joined by the next area */
};

static uint64_t page_of(const struct touch *touch)
{
	return touch->address / PAGE_BYTES;
}

/* Whether `gap` dwarfs most gaps between the pages from `touch` on. Missing ones count as small. */
static bool dwarfs(uint64_t gap, const struct touch *touch, const struct touch *last, int direction)
{
	int small = 0, large = 0;

	for (; touch != last && 2 * MAX(small, large) < NEIGHBOURS; touch += direction) {
		uint64_t other = (page_of(touch + direction) - page_of(touch)) * direction;

		large += other * COLD_FACTOR >= gap;
		small += other > 0 && other * COLD_FACTOR < gap;
	}
	return large <= small;
}

static bool is_cold_after(const struct touch *touch, const struct touch *first,
                          const struct touch *last)
{
	uint64_t gap = page_of(touch + 1) - page_of(touch);

	return gap > COLD_FACTOR && dwarfs(gap, touch, first, -1) &&
	       dwarfs(gap, touch + 1, last, 1);
}

static bool is_anonymous(const struct extent *extent)
{
	return !extent->variable &&
	       (!extent->backing || extent->backing == REGION_BACKING_ANONYMOUS);
}

bool extent_borders(const struct extent *extent, const struct extent *next)
{
	return extent->backing == next->backing &&
	       (extent->area.end >= next->area.start || extent->variable || next->variable);
}

void extent_join(struct extent *extent, const struct extent *next)
{
	extent->n_touches = next->touches + next->n_touches - extent->touches;
	extent->span.end = next->span.end;
	extent->area.start = MIN(extent->area.start, next->area.start);
	extent->area.end = MAX(extent->area.end, next->area.end);
}

static struct extent extent_slice(const struct extent *extent, size_t first, size_t end)
{
	struct extent slice = *extent;

	slice.touches += first;
	slice.n_touches = end - first;
	return slice;
}

static bool is_array(const struct touch *first, const struct touch *last)
{
	return last - first >= ABUTTING_TOUCHES_MIN &&
	       last->address - first->address >= ABUTTING_BYTES_MIN;
}

static uint64_t mean_gap(const struct touch *first, const struct touch *last)
{
	return first < last ? (last->address - first->address) / (last - first) : 0;
}

/* Beside an array, a few touches that lie far more thinly are another one that is seldom used. */
static bool are_two_arrays(const struct touch *first, const struct touch *cut,
                           const struct touch *last)
{
	uint64_t low_gap = mean_gap(first, cut), high_gap = mean_gap(cut + 1, last);
	bool low = is_array(first, cut), high = is_array(cut + 1, last);

	return (low && high) || (low && high_gap > COLD_FACTOR * low_gap) ||
	       (high && low_gap > COLD_FACTOR * high_gap);
}

static void cut_scatter(struct finder *finder, struct extent extent);

static void add_slice(struct finder *finder, const struct extent *extent, size_t first, size_t end)
{
	struct extent slice = extent_slice(extent, first, end);

	if (slice.n_touches < MIN(extent->n_touches, SCATTER_TOUCHES))
		cut_scatter(finder, slice);
	else
		finder->extents[finder->n_extents++] = slice;
}

/* Sites that share a slot can only prevent a cut. */
static void cut_between_sites(struct finder *finder, const struct extent *extent)
{
	const struct touch *touches = extent->touches;
	size_t n = extent->n_touches, first = 0, reach = 0;
	uint16_t last_of[SITE_SLOTS];

	for (size_t i = 0; i < n; i++)
		last_of[touches[i].site % SITE_SLOTS] = i;
	for (size_t i = 0; i + 1 < n; i++) {
		reach = MAX(reach, last_of[touches[i].site % SITE_SLOTS]);
		if (reach == i && are_two_arrays(&touches[first], &touches[i], &touches[n - 1])) {
			add_slice(finder, extent, first, i + 1);
			first = i + 1;
		}
	}
	add_slice(finder, extent, first, n);
}

/* n uniform points leave a share f of their span empty with a chance of about n (1 - f)^n. */
static void cut_scatter(struct finder *finder, struct extent extent)
{
	const struct touch *touches = extent.touches;
	size_t n = extent.n_touches, cut = 0;
	double gap = SCATTER_GAP_BYTES, share;

	for (size_t i = 1; i < n; i++)
		if (touches[i].address - touches[i - 1].address > gap) {
			gap = touches[i].address - touches[i - 1].address;
			cut = i;
		}
	share = gap / (touches[n - 1].address - touches[0].address + 1);
	if (cut == 0 || (n >= SCATTER_TOUCHES &&
	                 (share < SCATTER_SHARE_MIN || n * pow(1 - share, n) > SCATTER_CHANCE))) {
		cut_between_sites(finder, &extent);
		return;
	}
	cut_scatter(finder, extent_slice(&extent, 0, cut));
	cut_scatter(finder, extent_slice(&extent, cut, n));
}

static void finish_pending(struct finder *finder)
{
	if (finder->pending.n_touches > 0)
		cut_scatter(finder, finder->pending);
	finder->pending.n_touches = 0;
}

/* The kernel joins and parts anonymous mappings as it likes, so their ends tell nothing. */
static void add_piece(struct finder *finder, const struct extent *piece)
{
	struct extent *pending = &finder->pending;

	if (pending->n_touches > 0 &&
	    ((is_anonymous(pending) && is_anonymous(piece)) ||
	     (pending->area.start == piece->area.start && pending->area.end == piece->area.end))) {
		extent_join(pending, piece);
		return;
	}
	finish_pending(finder);
	*pending = *piece;
}

/* Asks about the middle touch, so that large variables are found within their mapping. */
static void cut_at_areas(struct finder *finder, const struct touch *touches, size_t n)
{
	size_t first = n / 2, end = first + 1;
	struct extent piece;
	struct area area;

	if (n == 0)
		return;
	if (!finder->image->area_at(finder->image, touches[first].address, &area)) {
		area = (struct area){ .start = page_of(&touches[first]) * PAGE_BYTES };
		area.end = area.start + PAGE_BYTES;
	}
	while (first > 0 && touches[first - 1].address >= area.start)
		first--;
	while (end < n && touches[end].address < area.end)
		end++;
	piece = (struct extent){
		.touches = touches + first,
		.n_touches = end - first,
		.area = { area.start, area.end },
		.backing = area.backing,
		.variable = area.variable,
	};

	cut_at_areas(finder, touches, first);
	add_piece(finder, &piece);
	cut_at_areas(finder, touches + end, n - end);
}

/*
 * The outermost of n uniform points lies one mean gap from the true end, on average. Twice that
 * covers the end six times in seven.
 */
void extent_estimate_span(struct extent *extent, uint64_t floor, uint64_t ceiling)
{
	uint64_t low = extent->touches[0].address;
	uint64_t high = extent->touches[extent->n_touches - 1].address;
	uint64_t margin = 2 * ((high - low) / extent->n_touches);

	low = less_by(low, margin) / PAGE_BYTES * PAGE_BYTES;
	high = ((high + MIN(margin, ceiling - high)) | (PAGE_BYTES - 1)) + 1;
	extent->span.start = MAX(low, MAX(floor, extent->area.start));
	extent->span.end = MIN(high, MIN(ceiling, extent->area.end));
}

size_t extents_find(const struct touch *touches, size_t n_touches, struct image *image,
                    struct extent *ret)
{
	struct finder finder = { .image = image, .extents = ret };

	for (size_t first = 0, i = 0; i < n_touches; i++)
		if (i + 1 == n_touches ||
		    is_cold_after(&touches[i], touches, &touches[n_touches - 1])) {
			cut_at_areas(&finder, touches + first, i + 1 - first);
			finish_pending(&finder);
			first = i + 1;
		}

	for (size_t i = 0; i < finder.n_extents; i++)
		extent_estimate_span(&ret[i], i > 0 ? ret[i - 1].span.end : 0,
		                     i + 1 < finder.n_extents ? ret[i + 1].touches->address
		                                              : UINT64_MAX);
	return finder.n_extents;
}
