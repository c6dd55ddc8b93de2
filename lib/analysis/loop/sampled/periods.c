/* SPDX-License-Identifier: MIT */

/*
 * In a loop, a symbol is seen in a burst, is absent, and returns one period after the burst began.
 * So periods are peaks in a histogram of return times, on a log scale.
 *
 * What is a burst depends on the scale. A sighting that ends an absence therefore looks back to the
 * last one that ended a like or longer absence. It votes by the length of its own, or else inner
 * loops would outvote the outer one. Code and data have an equal say: data has far more symbols,
 * and may return only when a heap is recycled.
 */

#include "analysis/loop/sampled/periods.h"
#include "stats/stats.h"
#include "util/map.h"
#include <math.h>

#define LIKE_ABSENCE_SHARE 0.5F

/* Peaks under this share of the highest are left out. */
#define FAINT_SHARE 0.15

/* A peak is measured against the bins twice its radius away. */
#define BINS_PER_OCTAVE 16
#define PEAK_RADIUS 3

/* Twelve octaves hold every period that fits twice into a window. */
#define MARGIN (2 * PEAK_RADIUS)
#define BINS (12 * BINS_PER_OCTAVE)

struct sighting {
	float time_ns;
	float absence_ns;
	uint32_t longer; /* the last sighting of its symbol after a longer absence; 0 for none */
};

struct histogram {
	double shortest_ns; /* lies at bin MARGIN */
	double bins[BINS];
	struct map latest; /* symbol -> index of a sighting */
	struct sighting *sightings;
	uint32_t n_sightings;
};

static void histogram_vote(struct histogram *histogram, float period_ns, float weight)
{
	float at = MARGIN + BINS_PER_OCTAVE * log2f(period_ns / histogram->shortest_ns);

	if (at >= PEAK_RADIUS && at < BINS - MARGIN)
		for (int bin = (int)at + 1 - PEAK_RADIUS; bin < at + PEAK_RADIUS; bin++)
			histogram->bins[bin] += weight * (PEAK_RADIUS - fabsf(bin - at));
}

static void histogram_see(struct histogram *histogram, uint64_t key, float now_ns)
{
	struct sighting *all = histogram->sightings;
	uint32_t *latest = map_ensure(&histogram->latest, key), before;
	float absence_ns;

	if (!latest)
		return;

	before = *latest;
	absence_ns = before ? now_ns - all[before].time_ns : INFINITY;
	while (before && all[before].absence_ns < LIKE_ABSENCE_SHARE * absence_ns)
		before = all[before].longer;
	if (before)
		histogram_vote(histogram, now_ns - all[before].time_ns, absence_ns);

	while (before && all[before].absence_ns < absence_ns)
		before = all[before].longer;
	*latest = ++histogram->n_sightings;
	all[*latest] = (struct sighting){ now_ns, absence_ns, before };
}

/* Adds the votes of code or of data to the bins, scaled so that the highest gets 1. */
static void add_returns(double *bins, const struct window *window, double shortest_ns, bool code)
{
	struct histogram histogram = {
		.shortest_ns = shortest_ns,
		.latest = MAP_OF(uint32_t),
		.sightings = calloc(window->size * SYMBOLS_MAX + 1, sizeof(struct sighting)),
	};
	double now_ns = 0, highest = 1;

	for (size_t i = 0; histogram.sightings && i < window->size; i++) {
		struct symbol symbols[SYMBOLS_MAX];
		size_t n = point_symbols(window_at(window, i), symbols);

		now_ns += window_at(window, i)->work_ns;
		for (size_t k = code ? 0 : CODE_SYMBOLS; k < (code ? CODE_SYMBOLS : n); k++)
			histogram_see(&histogram, symbols[k].key, now_ns);
	}
	free(histogram.sightings);
	map_done(&histogram.latest);

	FOREACH(bin, histogram.bins, BINS)
		highest = fmax(highest, *bin);
	for (size_t i = 0; i < BINS; i++)
		bins[i] += histogram.bins[i] / highest;
}

/* 0 where there is no peak. */
static double prominence(const double *at)
{
	for (int i = 1; i <= PEAK_RADIUS; i++)
		if (at[-i] >= *at || at[i] > *at)
			return 0;
	return *at - (at[-MARGIN] + at[MARGIN]) / 2;
}

size_t periods_guess(const struct window *window, double shortest_ns, double longest_ns,
                     double ret_ns[PERIODS_MAX])
{
	double bins[BINS] = { 0 }, heights[BINS] = { 0 }, sorted[BINS];
	size_t n = 0;
	int last;

	if (!(shortest_ns > 0 && longest_ns > shortest_ns))
		return 0;

	add_returns(bins, window, shortest_ns, true);
	add_returns(bins, window, shortest_ns, false);
	last = fmin(MARGIN + BINS_PER_OCTAVE * log2(longest_ns / shortest_ns), BINS - MARGIN - 1);
	for (int bin = MARGIN; bin <= last; bin++)
		heights[bin] = prominence(&bins[bin]);
	memcpy(sorted, heights, sizeof(heights));
	stats_sort(sorted, BINS);

	for (int bin = last; bin >= MARGIN; bin--) {
		const double *at = &bins[bin];

		if (heights[bin] <=
		    fmax(sorted[BINS - 1 - PERIODS_MAX], FAINT_SHARE * sorted[BINS - 1]))
			continue;

		/* The top of the parabola through three bins. */
		double top = bin + (at[1] - at[-1]) / (2 * (2 * *at - at[-1] - at[1]));

		ret_ns[n++] = shortest_ns * exp2((top - MARGIN) / BINS_PER_OCTAVE);
	}
	return n;
}
