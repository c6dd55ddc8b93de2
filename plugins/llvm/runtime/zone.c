/* SPDX-License-Identifier: MIT */
#include "zone.h"
#include "util/macro.h"

/* More than any sum of accepted bounds, and three of them still fit. */
#define UNBOUNDED (INT64_C(1) << 60)
#define RANGE_MAX (INT64_C(1) << 62)

void zone_init(struct zone *zone)
{
	zone->empty = false;
	for (int x = 0; x <= ZONE_ZERO; x++)
		for (int y = 0; y <= ZONE_ZERO; y++)
			zone->most[x][y] = x == y ? 0 : UNBOUNDED;
}

/* x - y <= most. Any other bound that it improves is a path through it. */
static void tighten(struct zone *zone, int x, int y, int64_t most)
{
	zone->empty |= most + zone->most[y][x] < 0;
	if (zone->empty || most >= zone->most[x][y])
		return;
	for (int from = 0; from <= ZONE_ZERO; from++)
		for (int to = 0; to <= ZONE_ZERO && zone->most[from][x] < UNBOUNDED; to++)
			if (zone->most[y][to] < UNBOUNDED)
				zone->most[from][to] =
					MIN(zone->most[from][to],
				            zone->most[from][x] + most + zone->most[y][to]);
}

/* Whether a form is constant + plus - minus. */
static bool is_difference(const struct form *form, int *ret_plus, int *ret_minus)
{
	int plus = ZONE_ZERO, minus = ZONE_ZERO;

	for (int x = 0; x < PLAN_VARIABLES; x++) {
		if (form->slopes[x] == 1 && plus == ZONE_ZERO)
			plus = x;
		else if (form->slopes[x] == -1 && minus == ZONE_ZERO)
			minus = x;
		else if (form->slopes[x] != 0)
			return false;
	}
	*ret_plus = plus;
	*ret_minus = minus;
	return true;
}

bool zone_bound(struct zone *zone, const struct form *form)
{
	int plus, minus;

	if (!is_difference(form, &plus, &minus) || form->constant > ZONE_BOUND_MAX ||
	    form->constant < -ZONE_BOUND_MAX)
		return false;
	tighten(zone, minus, plus, form->constant);
	return true;
}

void zone_clip(struct zone *zone, int x, struct span span)
{
	tighten(zone, x, ZONE_ZERO, span.last);
	tighten(zone, ZONE_ZERO, x, -span.first);
}

bool zone_range(const struct zone *zone, const struct form *form, struct span *ret)
{
	__int128 least = form->constant, most = form->constant;
	int plus, minus;

	if (is_difference(form, &plus, &minus)) {
		least -= zone->most[minus][plus];
		most += zone->most[plus][minus];
	} else {
		for (int x = 0; x < PLAN_VARIABLES; x++) {
			struct span span = zone_span(zone, x);
			__int128 slope = form->slopes[x];

			least += slope * (slope > 0 ? span.first : span.last);
			most += slope * (slope > 0 ? span.last : span.first);
		}
	}
	if (least < -RANGE_MAX || most > RANGE_MAX)
		return false;
	*ret = (struct span){ (int64_t)least, (int64_t)most };
	return true;
}

struct zone zone_reorder(const struct zone *zone, const int order[static 3])
{
	struct zone result = { .empty = zone->empty };

	for (int x = 0; x <= ZONE_ZERO; x++)
		for (int y = 0; y <= ZONE_ZERO; y++)
			result.most[x][y] = zone->most[x < 3 ? order[x] : x][y < 3 ? order[y] : y];
	return result;
}
