/* SPDX-License-Identifier: MIT */
#include "analysis/memory/track.h"

#define ARC_BINS 32
#define ARC_TOUCHES_MIN 8

/* An arc leaves out at most one touch in this many, and is whole unless it frees a few bins. */
#define ARC_STRAYS 32
#define ARC_FREE_BINS_MIN 3

/* One gap in 20,000 of a uniform body is this many times the mean. */
#define BODY_GAP_FACTOR 10

/* The longest circular stretch of bins with at most `allowed` touches, trimmed to empty ends. */
static int longest_lull(const size_t bins[ARC_BINS], size_t allowed, int *ret_first)
{
	size_t sum = 0, best_sum = 0;
	int best = 0;

	for (int first = 0, end = 0; first < ARC_BINS; sum -= bins[first++]) {
		while (end < first + ARC_BINS - 1 &&
		       (end <= first || sum + bins[end % ARC_BINS] <= allowed))
			sum += bins[end++ % ARC_BINS];
		if (sum <= allowed &&
		    (end - first > best || (end - first == best && sum < best_sum))) {
			best = end - first;
			best_sum = sum;
			*ret_first = first;
		}
	}
	return best;
}

struct arc arc_find(const struct extent *extent)
{
	size_t bins[ARC_BINS] = { 0 }, n = 0;
	int first = 0, lull;
	struct arc arc;

	FOREACH(touch, extent->touches, extent->n_touches) {
		bins[touch->position * ARC_BINS >> 16] += touch->placed;
		n += touch->placed;
	}
	if (n < ARC_TOUCHES_MIN)
		return ARC_WHOLE;
	lull = longest_lull(bins, n / ARC_STRAYS, &first);
	if (lull < ARC_FREE_BINS_MIN)
		return ARC_WHOLE;

	arc = (struct arc){
		.from = (float)((first + lull) % ARC_BINS) / ARC_BINS,
		.to = (float)(first ?: ARC_BINS) / ARC_BINS,
		.centre = (float)((2 * first + lull + ARC_BINS) % (2 * ARC_BINS)) / (2 * ARC_BINS),
	};
	FOREACH(touch, extent->touches, extent->n_touches)
		arc.overhang += (float)(int64_t)(touch->index - arc_index(&arc, touch)) / n;
	return arc;
}

uint64_t arc_index(const struct arc *arc, const struct touch *touch)
{
	float ahead = touch->placed ? (float)touch->position / UINT16_MAX - arc->centre : 0;

	return touch->index + (ahead > 0.5F) - (ahead < -0.5F);
}

int64_t turn_clock_read(const struct turn_clock *clock, uint64_t index)
{
	int64_t ahead = index - clock->origin, grain = clock->grain;

	if (grain == 1)
		return ahead;
	return ahead / grain - (ahead % grain < 0);
}

static void gather_visits(struct track *track, int oldest)
{
	size_t n_turns = 1 - oldest;

	memset(track->visits, 0, n_turns * sizeof(*track->visits));
	for (size_t i = 0; i < track->n_points; i++) {
		struct track_visit *visit = &track->visits[track->points[i].turn - oldest];

		visit->n++;
		visit->offset += track->points[i].offset;
		visit->rank += i;
	}

	track->n_visits = 0;
	for (size_t i = 0; i < n_turns; i++) {
		struct track_visit sum = track->visits[i];

		if (sum.n > 0)
			track->visits[track->n_visits++] =
				(struct track_visit){ oldest + (int)i, sum.n, sum.offset / sum.n,
				                      sum.rank / sum.n };
	}
}

void track_fill(struct track *track, const struct extent *extent, const struct touch_log *recent,
                struct arc arc)
{
	size_t n = MIN(extent->n_touches, TRACK_POINTS);
	int oldest = 0;

	track->clock = (struct turn_clock){ recent->index, recent->count, arc };
	track->length = extent->span.end - extent->span.start;
	track->n_points = 0;
	for (size_t i = 0; i < n; i++) {
		const struct touch *touch = &extent->touches[i * extent->n_touches / n];
		int64_t turn = turn_clock_read(&track->clock, arc_index(&arc, touch));

		if (touch->undated || turn > 0 || turn <= -TRACK_TURNS)
			continue;
		track->points[track->n_points++] =
			(struct track_point){ touch->address - extent->span.start, turn };
		oldest = MIN(oldest, turn);
	}
	gather_visits(track, oldest);
}

/* Walks outward from the middle four fifths until the values thin out. */
void body_find(const double *sorted, size_t n, double *ret_low, double *ret_high)
{
	size_t low = n / 10, high = n - 1 - low;
	double gap = (sorted[high] - sorted[low]) / (high - low);

	while (low > 0 && sorted[low] - sorted[low - 1] <= BODY_GAP_FACTOR * gap)
		low--;
	while (high + 1 < n && sorted[high + 1] - sorted[high] <= BODY_GAP_FACTOR * gap)
		high++;
	*ret_low = sorted[low] - gap;
	*ret_high = sorted[high] + gap + 1;
}
