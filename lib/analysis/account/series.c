/* SPDX-License-Identifier: MIT */
#include "analysis/account/series.h"
#include "util/array.h"

void series_done(struct series *series)
{
	free(series->points);
	*series = (struct series){ 0 };
}

static void thin(struct series *series)
{
	size_t half = series->count / 2, kept = 0;

	series->thinned_ns = MAX(series->thinned_ns, series->points[half].at_ns);
	for (size_t i = 0; i < series->count; i += i < half ? 2 : 1)
		series->points[kept++] = series->points[i];
	series->count = kept;
}

void series_add(struct series *series, const struct point *point, size_t limit)
{
	if (series->count > 0) {
		struct point *last = &series->points[series->count - 1];

		if (point->at_ns == last->at_ns)
			*last = *point;
		if (point->at_ns <= last->at_ns)
			return;
	}
	if (series->count == series->capacity && series->count >= limit)
		thin(series);
	if (ARRAY_RESERVE(series->points, series->capacity, series->count + 1) == 0)
		series->points[series->count++] = *point;
}

struct point series_last(const struct series *series)
{
	return series->count > 0 ? series->points[series->count - 1] : (struct point){ 0 };
}

struct point series_at(const struct series *series, uint64_t at_ns)
{
	const struct point *low = series->points, *high;
	struct point point = series_last(series);
	double part;

	if (series->count == 0 || at_ns >= point.at_ns)
		return point;
	if (at_ns <= low->at_ns)
		return *low;

	for (high = low + series->count - 1; high - low > 1;) {
		const struct point *middle = low + (high - low) / 2;

		*(middle->at_ns <= at_ns ? &low : &high) = middle;
	}
	part = (double)(at_ns - low->at_ns) / (double)(high->at_ns - low->at_ns);
	point.at_ns = at_ns;
	for (size_t i = 0; i < SERIES_VALUES; i++)
		point.values[i] =
			low->values[i] +
			(uint64_t)(part * (double)less_by(high->values[i], low->values[i]));
	return point;
}

struct point series_between(const struct series *series, uint64_t start_ns, uint64_t end_ns)
{
	struct point start = series_at(series, start_ns), span = series_at(series, end_ns);

	span.at_ns = less_by(span.at_ns, start.at_ns);
	for (size_t i = 0; i < SERIES_VALUES; i++)
		span.values[i] = less_by(span.values[i], start.values[i]);
	return span;
}
