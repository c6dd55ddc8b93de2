/* SPDX-License-Identifier: MIT */

/*
 * In a loop, a piece of code or data is seen in a burst, is absent, and returns one period after
 * the burst began. So periods are peaks in a histogram of the times between bursts. Each return
 * counts by the length of its absence, or else inner loops would outvote the outer one.
 */

#include "analysis/loop/sampled/periods.h"
#include "util/map.h"
#include <math.h>

#define BINS_PER_OCTAVE 16
#define BINS (12 * BINS_PER_OCTAVE)

/* A peak is the highest bin within this distance, and is measured against those twice as far. */
#define PEAK_RADIUS 4
#define MARGIN (3 * PEAK_RADIUS)

/* A peak must rise by this share of itself. */
#define CONTRAST_MIN 0.2

/* It is faint under this share of the highest, unless it stands out so sharply. */
#define FAINT_SHARE 0.15
#define SHARP_CONTRAST 0.8

/* Data counts in pieces of 16 KiB and of 1 MiB. */
#define COARSE_SHIFT 6

struct sighting {
	double last_ns;
	double burst_ns;   /* when its latest burst began */
	double absence_ns; /* before that burst */
};

struct histogram {
	double shortest_ns; /* lies at bin MARGIN */
	struct map sightings;
	double bins[BINS];
};

struct window window_steady(const struct window *window)
{
	CLEANUP(map_done) struct map recent = MAP_OF(bool);
	size_t size = window->size / 8;
	long balance = 0, best = 0;

	for (size_t i = window->size - size; i < window->size; i++)
		map_ensure(&recent, window_at(window, i)->function);

	for (size_t i = window->size - size; i-- > 0;) {
		balance += map_find(&recent, window_at(window, i)->function) ? 1 : -1;
		if (balance > best) {
			best = balance;
			size = window->size - i;
		}
	}
	return window_tail(window, size, INFINITY);
}

static double histogram_place(const struct histogram *histogram, double period_ns)
{
	return MARGIN + BINS_PER_OCTAVE * log2f(period_ns / histogram->shortest_ns);
}

static void histogram_see(struct histogram *histogram, uint64_t token, double now_ns)
{
	struct sighting *seen = map_ensure(&histogram->sightings, token);

	if (!seen)
		return;
	if (seen->last_ns == 0) {
		*seen = (struct sighting){ .last_ns = now_ns, .burst_ns = now_ns };
		return;
	}

	double absence_ns = now_ns - seen->last_ns, period_ns = absence_ns, place;

	seen->last_ns = now_ns;
	if (absence_ns >= seen->absence_ns / 2) {
		period_ns = now_ns - seen->burst_ns;
		seen->burst_ns = now_ns;
		seen->absence_ns = absence_ns;
	} else if (now_ns - seen->burst_ns > 8 * seen->absence_ns) {
		seen->burst_ns = now_ns;
		seen->absence_ns = absence_ns;
	}
	if (period_ns < histogram->shortest_ns / 2)
		return;

	place = histogram_place(histogram, period_ns) + 0.5;
	if (place >= 2 && place < BINS - 2)
		for (int i = -2; i <= 2; i++)
			histogram->bins[(int)place + i] += absence_ns * (3 - abs(i));
}

static void histogram_fill(struct histogram *histogram, const struct window *window)
{
	double now_ns = 1;

	for (size_t i = 0; i < window->size; i++) {
		const struct point *point = window_at(window, i);
		uint64_t owner = (uint64_t)point->function << 32;

		now_ns += point->work_ns;
		histogram_see(histogram, point->block, now_ns);
		FOREACH(data, point->data, point->n_data) {
			histogram_see(histogram, owner | *data, now_ns);
			histogram_see(histogram, ~(owner | *data >> COARSE_SHIFT), now_ns);
		}
	}
}

static bool histogram_peak(const struct histogram *histogram, int bin, struct guess *ret)
{
	const double *at = &histogram->bins[bin];
	double ground = (at[-2 * PEAK_RADIUS] + at[2 * PEAK_RADIUS]) / 2, shift;

	for (int i = 1; i <= PEAK_RADIUS; i++)
		if (at[-i] >= *at || at[i] > *at)
			return false;

	/* The top of the parabola through three bins. */
	shift = (at[1] - at[-1]) / (2 * (2 * *at - at[-1] - at[1]));
	*ret = (struct guess){
		.period_ns =
			histogram->shortest_ns * exp2((bin + shift - MARGIN) / BINS_PER_OCTAVE),
		.height = *at - ground,
		.faint = *at - ground < SHARP_CONTRAST * *at,
	};
	return ret->height > CONTRAST_MIN * *at;
}

static int compare_heights(const void *a, const void *b)
{
	return COMPARE(((const struct guess *)b)->height, ((const struct guess *)a)->height);
}

static int compare_periods(const void *a, const void *b)
{
	return COMPARE(((const struct guess *)b)->period_ns, ((const struct guess *)a)->period_ns);
}

size_t periods_guess(const struct window *window, double shortest_ns, double longest_ns,
                     struct guess ret[PERIODS_MAX])
{
	struct histogram histogram = { shortest_ns, .sightings = MAP_OF(struct sighting) };
	struct guess peaks[BINS];
	size_t n_peaks = 0, n = 0;
	double highest = 0;

	if (!(shortest_ns > 0 && longest_ns > shortest_ns))
		return 0;

	histogram_fill(&histogram, window);
	map_done(&histogram.sightings);
	for (int bin = MARGIN; bin < BINS - MARGIN; bin++)
		n_peaks += histogram_peak(&histogram, bin, &peaks[n_peaks]);

	/* A period that is too long to try outshines others as well, if it has come round twice. */
	qsort(peaks, n_peaks, sizeof(*peaks), compare_heights);
	FOREACH(peak, peaks, n_peaks) {
		if (peak->period_ns < window->work_ns / 2)
			highest = MAX(highest, peak->height);
		peak->faint = peak->faint && peak->height < FAINT_SHARE * highest;
		if (n < PERIODS_MAX && peak->period_ns <= longest_ns)
			ret[n++] = *peak;
	}
	qsort(ret, n, sizeof(*ret), compare_periods);
	return n;
}
