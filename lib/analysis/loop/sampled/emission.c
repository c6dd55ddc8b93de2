/* SPDX-License-Identifier: MIT */

/*
 * A row holds the distribution of the states at which one symbol was seen. The estimate for a point
 * starts from that of all points, and is interpolated with the row of each of its symbols in turn,
 * from broad to narrow (Jelinek-Mercer smoothing). So an address that is new falls back on its
 * neighbourhood, and then on its code.
 *
 * The addresses of a sweep tell the state, and those of a random look-up only add noise. So each
 * family of symbols has its own weight, which online expectation maximisation moves towards the
 * share of the points that its rows foresaw better.
 */

#include "analysis/loop/sampled/emission.h"
#include "analysis/loop/sampled/recurrence.h"

/* Once there are so many, further symbols fall back on broader ones. */
#define ROWS_MAX 4096

/* A sighting counts for the states within this distance, the nearer the more. */
#define KERNEL_RADIUS 2

void emission_init(struct emission *emission)
{
	*emission = (struct emission){
		.all.count = STATES,
		.rows = MAP_OF(struct row),
		.weights = MAP_OF(float),
	};
	FOREACH(share, emission->all.share.at, STATES)
		*share = 1.0F / STATES;
}

void emission_done(struct emission *emission)
{
	map_done(&emission->rows);
	map_done(&emission->weights);
}

static void states_blend(struct states *restrict states, const struct states *restrict other,
                         float weight)
{
	for (size_t i = 0; i < STATES; i++)
		states->at[i] += weight * (other->at[i] - states->at[i]);
}

/* Rows never forget. That pins the states to the body, round which they would otherwise creep. */
void emission_learn(struct emission *emission, const struct point *point, float position)
{
	struct symbol symbols[SYMBOLS_MAX];
	size_t n = point_symbols(point, symbols);
	struct states seen = { 0 };

	for (long i = (long)floorf(position) + 1 - KERNEL_RADIUS; i < position + KERNEL_RADIUS; i++)
		seen.at[(size_t)i % STATES] =
			(KERNEL_RADIUS - fabsf(i - position)) / (KERNEL_RADIUS * KERNEL_RADIUS);

	states_blend(&emission->all.share, &seen, 1 / ++emission->all.count);
	FOREACH(symbol, symbols, n) {
		struct row *row = emission->rows.count < ROWS_MAX
		                          ? map_ensure(&emission->rows, symbol->key)
		                          : map_find(&emission->rows, symbol->key);

		if (row)
			states_blend(&row->share, &seen, 1 / ++row->count);
	}
}

struct states emission_odds(struct emission *emission, const struct point *point,
                            const struct states *belief, float *ret_code_gain)
{
	struct states estimate = emission->all.share, expected;
	struct symbol symbols[SYMBOLS_MAX];
	size_t n = point_symbols(point, symbols);
	float likelihood = 1, by_code = 1;

	for (size_t i = 0; i < STATES; i++)
		expected.at[i] = belief->at[i] / estimate.at[i];

	FOREACH(symbol, symbols, n) {
		const struct row *row = map_find(&emission->rows, symbol->key);
		float *excess = row ? map_ensure(&emission->weights, symbol->family) : NULL;

		if (!excess)
			continue;

		/* A weight is kept as its excess over a half, where it begins. */
		float trust = CLAMP(0.5F + *excess, STRAY_SHARE, 1 - STRAY_SHARE);
		float weight = trust * row->count / (row->count + 1);
		float own = weight * states_dot(&expected, &row->share);

		likelihood = own + (1 - weight) * likelihood;
		if (symbol < symbols + CODE_SYMBOLS)
			by_code = likelihood;
		*excess = trust - 0.5F + (float)RECURRENCE_SMOOTHING * (own / likelihood - weight);
		states_blend(&estimate, &row->share, weight);
	}
	for (size_t i = 0; i < STATES; i++)
		estimate.at[i] = (1 - STRAY_SHARE) * estimate.at[i] / emission->all.share.at[i] +
		                 STRAY_SHARE;
	*ret_code_gain = logf((1 - STRAY_SHARE) * by_code + STRAY_SHARE);
	return estimate;
}
