/* SPDX-License-Identifier: MIT */

/*
 * A row counts the places at which one token was seen. A point has tokens from broad to narrow:
 * its function, its block, and for each address three sizes of the memory around it. Each row
 * refines the estimate of the one before, as far as its count warrants, so an address that is new
 * falls back on its neighbourhood and then on its code. The addresses of a sweep tell the place
 * and those of a random look-up only add noise, so trust in them is learnt for each instruction.
 *
 * Data rows forget, to follow memory that is allocated anew. Code rows are frozen once learnt:
 * they pin the places to the body, which would otherwise creep round it in a long run.
 */

#include "analysis/loop/sampled/atlas.h"
#include "util/hash.h"

/* The broader estimate counts as so many sightings. */
#define CODE_PRIOR 3.0F
#define DATA_PRIOR 0.5F

/* The share of points that may turn up anywhere. It caps the harm of one at 3.5 nats. */
#define STRAY_SHARE 0.03F

/* Trust begins at a half, as if from a few sightings, and follows the latest of them. */
#define TRUST_SIGHTINGS_MIN 3
#define TRUST_SIGHTINGS_MAX 16
#define TRUST_MIN 0.02F

/* Functions with less than this share of the points also count together, under one token. */
#define MINOR_SHARE (1.0F / 16)
#define MINOR_TOKEN 1

/* A token is at home where it is so many times as frequent as elsewhere. */
#define HOME_ODDS 2.5F

/* Code tells how the ring winds if so many points are at home by it. Buffers may take turns. */
#define CODE_AT_HOME_MIN 0.1F

#define CODE_POINTS_MAX 8192
#define DATA_HALF_LIFE_POINTS 4096
#define WAYS 4

/* Pieces of 4 MiB, 256 KiB and 16 KiB. */
static const unsigned data_shifts[DATA_SCALES] = { 8, 4, 0 };

static uint32_t data_token(const struct point *point, size_t access, size_t scale)
{
	uint64_t piece = point->data[access] >> data_shifts[scale];

	return hash_u64((point->function + scale) << 32 | piece) | TOKEN_DATA;
}

static void atlas_settle(struct atlas *atlas)
{
	float total = MIN(atlas->n_points, CODE_POINTS_MAX) + PLACES;

	for (size_t i = 0; i < PLACES; i++) {
		atlas->prior.at[i] = (atlas->visits.at[i] + 1) / total;
		atlas->rarity.at[i] = 1 / atlas->prior.at[i];
	}
}

void atlas_clear(struct atlas *atlas)
{
	atlas->n_points = atlas->n_laps = 0;
	atlas->code_returns = atlas->data_returns = (struct returns){ 0 };
	atlas->visits = (struct places){ 0 };
	memset(atlas->keys, 0, sizeof(atlas->keys));
	for (size_t i = 0; i <= UINT8_MAX; i++) {
		atlas->block_trust[i] = (struct trust){ 0.5F, TRUST_SIGHTINGS_MIN };
		FOREACH(trust, atlas->data_trust[i], DATA_SCALES)
			*trust = atlas->block_trust[i];
	}
	atlas_settle(atlas);
}

/* The token's row, or else the emptiest that it could have. */
static size_t atlas_find(const struct atlas *atlas, uint32_t token)
{
	size_t first = token % (ATLAS_ROWS / WAYS) * WAYS, emptiest = first;

	for (size_t row = first; row < first + WAYS; row++) {
		if (atlas->keys[row].token == token)
			return row;
		if (atlas->keys[row].total < atlas->keys[emptiest].total)
			emptiest = row;
	}
	return emptiest;
}

/* A row makes an estimate `kept` times itself plus `taken` times the counts. */
struct refinement {
	const struct places *counts; /* NULL for a token that is not known */
	float kept;
	float taken;
	uint32_t age; /* in laps */
};

static struct refinement atlas_refinement(const struct atlas *atlas, uint32_t token, float prior,
                                          float trust)
{
	size_t index = atlas_find(atlas, token);
	const struct atlas_key *key = &atlas->keys[index];
	float taken = trust / (key->total + prior);

	if (key->token != token || key->total == 0)
		return (struct refinement){ 0 };
	return (struct refinement){ &atlas->rows[index], 1 - taken * key->total, taken,
		                    atlas->n_laps - key->lap };
}

static float refine_one(struct refinement by, size_t place, float estimate)
{
	return by.counts ? by.kept * estimate + by.taken * by.counts->at[place] : estimate;
}

static bool refine_all(struct refinement by, struct places *restrict estimate)
{
	if (!by.counts)
		return false;

	for (size_t i = 0; i < PLACES; i++)
		estimate->at[i] = by.kept * estimate->at[i] + by.taken * by.counts->at[i];
	return true;
}

static bool atlas_is_minor(const struct atlas *atlas, const struct point *point)
{
	const struct atlas_key *key = &atlas->keys[atlas_find(atlas, point->function)];

	return key->token != point->function ||
	       key->total < MINOR_SHARE * MIN(atlas->n_points, CODE_POINTS_MAX);
}

/* Refines an estimate, and moves the trust by one step of expectation maximisation. */
static float trust_refine(struct trust *trust, struct refinement by, size_t place, float estimate)
{
	float own = trust->share * refine_one(by, place, estimate);

	if (!by.counts)
		return estimate;

	estimate = own + (1 - trust->share) * estimate;
	trust->sightings = MIN(trust->sightings + 1, TRUST_SIGHTINGS_MAX);
	trust->share += (own / estimate - trust->share) / trust->sightings;
	trust->share = CLAMP(trust->share, TRUST_MIN, 1 - TRUST_MIN);
	return estimate;
}

static void returns_count(struct returns *returns, const struct atlas *atlas, struct refinement row,
                          size_t place, float weight)
{
	if (!row.counts || row.taken * row.counts->at[place] * atlas->rarity.at[place] < HOME_ODDS)
		return;

	returns->at_home += weight;
	if (row.age - 1 < ELEMENTSOF(returns->after_laps))
		returns->after_laps[row.age - 1] += weight;
}

/* Tokens then skip laps. The length of laps cannot tell, as a program may halve its speed. */
bool atlas_is_overwound(const struct atlas *atlas)
{
	bool by_code = atlas->code_returns.at_home >= CODE_AT_HOME_MIN * atlas->n_points;
	const struct returns *returns = by_code ? &atlas->code_returns : &atlas->data_returns;

	FOREACH(count, returns->after_laps, ELEMENTSOF(returns->after_laps))
		if (*count > 2 * returns->after_laps[0])
			return true;
	return false;
}

/*
 * Takes the way of atlas_odds() for the one place where a point was. Returns the fit of its code.
 */
static float atlas_judge(struct atlas *atlas, const struct lesson *lesson)
{
	const struct point *point = &lesson->point;
	size_t place = place_index(lesson->place);
	struct refinement minor = { 0 };
	struct refinement function = atlas_refinement(atlas, point->function, CODE_PRIOR, 1);
	float code = atlas->prior.at[place];

	if (atlas_is_minor(atlas, point))
		minor = atlas_refinement(atlas, MINOR_TOKEN, CODE_PRIOR, 1);
	returns_count(&atlas->code_returns, atlas, minor, place, 1);
	returns_count(&atlas->code_returns, atlas, function, place, 1);
	code = refine_one(function, place, refine_one(minor, place, code));
	code = trust_refine(&atlas->block_trust[point->function & UINT8_MAX],
	                    atlas_refinement(atlas, point->block, CODE_PRIOR, 1), place, code);

	for (size_t access = 0; access < point->n_data; access++) {
		float estimate = code;

		for (size_t scale = 0; scale < DATA_SCALES; scale++) {
			struct trust *trust = &atlas->data_trust[point->sites[access]][scale];
			struct refinement row = atlas_refinement(
				atlas, data_token(point, access, scale), DATA_PRIOR, 1);

			returns_count(&atlas->data_returns, atlas, row, place,
			              trust->share * trust->share);
			estimate = trust_refine(trust, row, place, estimate);
		}
	}
	return logf((1 - STRAY_SHARE) * code * atlas->rarity.at[place] + STRAY_SHARE);
}

/* Spreads one sighting over the four places around it. */
static void places_mark(struct places *places, float place)
{
	float below = floorf(place), above = place - below;
	float shares[] = { (1 - above) / 4, (2 - above) / 4, (1 + above) / 4, above / 4 };
	size_t first = place_index(below - 1);

	for (size_t i = 0; i < ELEMENTSOF(shares); i++)
		places->at[(first + i) % PLACES] += shares[i];
}

static void atlas_count(struct atlas *atlas, uint32_t token, float place)
{
	size_t index = atlas_find(atlas, token);
	struct atlas_key *key = &atlas->keys[index];
	struct places *row = &atlas->rows[index];

	if (key->token != token || key->total == 0) {
		*key = (struct atlas_key){ .token = token };
		*row = (struct places){ 0 };
	}
	key->total++;
	key->lap = atlas->n_laps;
	places_mark(row, place);
}

/* Clears what has dwindled, before it becomes a slow denormal. */
static void atlas_halve_data(struct atlas *atlas)
{
	for (size_t row = 0; row < ATLAS_ROWS; row++) {
		struct atlas_key *key = &atlas->keys[row];
		float *counts = atlas->rows[row].at;

		if (!(key->token & TOKEN_DATA))
			continue;
		for (size_t i = 0; i < PLACES; i++)
			counts[i] = counts[i] > 1e-6F ? counts[i] / 2 : 0;
		key->total = key->total > 0.25F ? key->total / 2 : 0;
	}
}

static void atlas_add(struct atlas *atlas, const struct point *point, float place)
{
	if (++atlas->n_points % DATA_HALF_LIFE_POINTS == 0)
		atlas_halve_data(atlas);
	if (atlas->n_points <= CODE_POINTS_MAX) {
		places_mark(&atlas->visits, place);
		atlas_count(atlas, point->function, place);
		atlas_count(atlas, point->block, place);
	}
	for (size_t access = 0; access < point->n_data; access++)
		for (size_t scale = 0; scale < DATA_SCALES; scale++)
			atlas_count(atlas, data_token(point, access, scale), place);
}

float atlas_learn(struct atlas *atlas, const struct lesson *lessons, size_t n_lessons)
{
	float fit = 0;

	atlas->n_laps++;
	FOREACH(lesson, lessons, n_lessons)
		fit += atlas_judge(atlas, lesson);
	FOREACH(lesson, lessons, n_lessons)
		atlas_add(atlas, &lesson->point, lesson->place);
	FOREACH(lesson, lessons, n_lessons)
		if (atlas->n_points < CODE_POINTS_MAX && atlas_is_minor(atlas, &lesson->point))
			atlas_count(atlas, MINOR_TOKEN, lesson->place);
	atlas_settle(atlas);
	return fit;
}

/* A point's addresses mostly tell the same, so only the one that tells the most counts. */
struct places atlas_odds(const struct atlas *atlas, const struct point *point)
{
	struct places code = atlas->prior, best;
	float best_focus;

	if (atlas_is_minor(atlas, point))
		refine_all(atlas_refinement(atlas, MINOR_TOKEN, CODE_PRIOR, 1), &code);
	refine_all(atlas_refinement(atlas, point->function, CODE_PRIOR, 1), &code);
	refine_all(atlas_refinement(atlas, point->block, CODE_PRIOR,
	                            atlas->block_trust[point->function & UINT8_MAX].share),
	           &code);
	best = code;
	best_focus = places_dot(&code, &code);

	for (size_t access = 0; access < point->n_data; access++) {
		const struct trust *trust = atlas->data_trust[point->sites[access]];
		struct places estimate = code;
		float focus;

		for (size_t scale = 0; scale < DATA_SCALES; scale++)
			if (!refine_all(atlas_refinement(atlas, data_token(point, access, scale),
			                                 DATA_PRIOR, trust[scale].share),
			                &estimate))
				break;
		focus = places_dot(&estimate, &estimate);
		if (focus > best_focus) {
			best = estimate;
			best_focus = focus;
		}
	}
	for (size_t i = 0; i < PLACES; i++)
		best.at[i] = (1 - STRAY_SHARE) * best.at[i] * atlas->rarity.at[i] + STRAY_SHARE;
	return best;
}
