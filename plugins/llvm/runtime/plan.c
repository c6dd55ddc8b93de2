/* SPDX-License-Identifier: MIT */
#include "plan.h"
#include <stdio.h>
#include <stdlib.h>

static bool logging;

__attribute__((constructor)) static void read_environment(void)
{
	const char *value = secure_getenv("PHASED_PATTERNS_LOG");

	logging = value && *value && *value != '0';
}

void plan_log(const char *place, const char *format, ...)
{
	char text[160];
	va_list arguments;

	if (!logging)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "phased-patterns: %s: %s\n", place, text);
}

/* Modulo 2^64, which the plan's assumptions allow for. */
struct form plan_form(struct plan *plan)
{
	struct form form = { 0 };

	for (int64_t terms = plan_word(plan); terms > 0; terms--) {
		uint64_t product = plan_word(plan);
		int64_t *sum = &form.constant;

		for (int64_t factors = plan_word(plan); factors > 0; factors--) {
			int64_t symbol = plan_word(plan);

			if (symbol < PLAN_VARIABLES)
				sum = &form.slopes[symbol];
			else
				product *= plan->integers[symbol - PLAN_VARIABLES];
		}
		*sum = (int64_t)(*sum + product);
	}
	return form;
}

static bool read_scope(struct plan *plan, struct zone *zone)
{
	int64_t parent = plan_word(plan);
	struct span range;

	if (parent == PLAN_NO_PARENT)
		zone_init(zone);
	else
		*zone = plan->zones[parent];
	for (int64_t bounds = plan_word(plan); bounds > 0; bounds--) {
		struct form form = plan_form(plan);

		if (!zone->empty && !zone_bound(zone, &form))
			return false;
	}
	for (int64_t assumptions = plan_word(plan); assumptions > 0; assumptions--) {
		struct form form = plan_form(plan);

		if (!zone->empty && (!zone_range(zone, &form, &range) || range.first < 0))
			return false;
	}
	return true;
}

const char *plan_begin(struct plan *plan, const int64_t *words, va_list parameters)
{
	int64_t n_integers = words[0], n_reals = words[1], n_scopes = words[2];

	plan->next = words + 3;
	for (int64_t i = 0; i < n_integers; i++)
		plan->integers[i] = va_arg(parameters, uint64_t);
	for (int64_t i = 0; i < n_reals; i++)
		plan->reals[i] = va_arg(parameters, double);
	for (int64_t i = 0; i < n_scopes; i++)
		if (!read_scope(plan, &plan->zones[i]))
			return "an index may wrap around";
	plan->n_watched = plan_word(plan);
	for (int64_t i = 0; i < plan->n_watched; i++) {
		int64_t address = plan_form(plan).constant;

		plan->watched[i] = (struct span){ address, address + plan_word(plan) - 1 };
	}
	return NULL;
}

bool plan_watches(const struct plan *plan, struct span bytes)
{
	for (int64_t i = 0; i < plan->n_watched; i++)
		if (spans_overlap(plan->watched[i], bytes))
			return true;
	return false;
}

bool access_extent(const struct zone *zone, const struct form *address, int64_t size,
                   struct span *ret)
{
	struct span bytes;

	for (int x = 0; x < PLAN_VARIABLES; x++)
		if (address->slopes[x] % size != 0 || address->slopes[x] > ZONE_BOUND_MAX ||
		    address->slopes[x] < -ZONE_BOUND_MAX)
			return false;
	if (address->constant % size != 0 || !zone_range(zone, address, &bytes))
		return false;
	*ret = (struct span){ bytes.first, bytes.last + size - 1 };
	return true;
}
