/* SPDX-License-Identifier: MIT */

/*
 * Code that runs in every period and has n samples in p periods shows in p (1 - exp(-n / p)) of
 * them. An interlude's samples come in bursts, so it shows in far fewer.
 */

#include "analysis/loop/sampled/body.h"
#include <math.h>

#define PRESENCE_MIN 0.6

struct presence {
	uint32_t points;
	uint32_t periods;
	uint32_t last_period;
	bool interlude;
};

void body_done(struct body *body)
{
	map_done(&body->code);
}

static void body_see(struct body *body, uint32_t code, uint32_t period)
{
	struct presence *presence = map_ensure(&body->code, code);

	if (!presence)
		return;

	presence->points++;
	presence->periods += presence->last_period != period;
	presence->last_period = period;
}

void body_learn(struct body *body, const struct window *window, double period_ns)
{
	double now_ns = 0, periods = window->work_ns / period_ns;

	body_done(body);
	body->code = MAP_OF(struct presence);
	for (size_t i = 0; i < window->size; i++) {
		const struct point *point = window_at(window, i);
		uint32_t period = 1 + now_ns / period_ns;

		body_see(body, point->function, period);
		body_see(body, point->block, period);
		now_ns += point->work_ns;
	}
	MAP_FOREACH(struct presence, presence, &body->code) {
		double expected = periods * -expm1(-(double)presence->points / periods);

		presence->interlude = presence->periods < PRESENCE_MIN * expected;
	}
}

enum body_role body_role(const struct body *body, const struct point *point)
{
	const struct presence *function = map_find(&body->code, point->function);
	const struct presence *block = map_find(&body->code, point->block);

	if (!function)
		return BODY_UNKNOWN;
	return function->interlude || (block && block->interlude) ? BODY_INTERLUDE : BODY_MEMBER;
}

double body_share(const struct body *body, const struct window *window)
{
	double work_ns = 0;

	for (size_t i = 0; i < window->size; i++)
		if (body_role(body, window_at(window, i)) == BODY_MEMBER)
			work_ns += window_at(window, i)->work_ns;
	return work_ns / window->work_ns;
}
