/* SPDX-License-Identifier: MIT */

/*
 * A hidden Markov model whose states are PLACES places on a ring, equally far apart in CPU time.
 * Between two points the thread moves on by a Poisson number of places, with a mean in proportion
 * to the work between them. So the model holds at any sample rate, and a lap's length may vary by
 * 1 / sqrt(PLACES), or 18%, at little cost. Its clock stands still in interludes.
 *
 * The forward algorithm gives a belief at each point. A point's place becomes final a few points
 * later, by tracing back from the latest belief, and a lap ends where places pass the origin.
 *
 * The atlas learns a lap only when that has ended. Thus every gain is that of a prediction from
 * earlier laps, and code that merely runs for a while earns nothing.
 */

#include "analysis/loop/sampled/ring.h"
#include <math.h>

/* The chance of a move to any one place, by which the ring recovers from a wrong belief. */
#define LEAP_CHANCE 2e-5F

/* A place is final when the thread is so many places further, and at least two points. */
#define LAG_PLACES 4

/* A lap beyond this ratio to the period may be a miscount, and is not learnt from. */
#define LAP_RATIO_MAX 1.8
#define STUCK_RATIO 4

/* The weight of each lap in the period. */
#define PERIOD_GAIN 0.15

static void ring_forget_position(struct ring *ring)
{
	ring->n_stages = 0;
	ring->n_lessons = 0;
	ring->skipped_ns = 0;
	ring->lap = (struct lap){ 0 };
	ring->whole = false;
}

void ring_reset(struct ring *ring, double period_ns)
{
	ring->period_ns = period_ns;
	ring->origin = 0;
	ring->seeded = 0;
	memset(ring->landmarks, 0, sizeof(ring->landmarks));
	atlas_clear(&ring->atlas);
	ring_forget_position(ring);
}

/* A boundary next to a pause would fall now before it and now after it. */
static double ring_clarity(const struct ring *ring, size_t place)
{
	double visits = 1, certainty = 0, held_ns = 0;

	for (int i = -3; i <= 3; i++) {
		const struct landmark *landmark = &ring->landmarks[(place + i) % PLACES];

		visits += (4 - abs(i)) * landmark->visits;
		certainty += (4 - abs(i)) * landmark->certainty;
		held_ns += (4 - abs(i)) * landmark->held_ns;
	}
	return certainty / visits / (1 + held_ns / ring->period_ns * LAP_POINTS_MAX / (4 * visits));
}

void ring_rewind(struct ring *ring)
{
	size_t best = 0;

	for (size_t place = 1; place < PLACES; place++)
		if (ring_clarity(ring, place) > ring_clarity(ring, best))
			best = place;
	ring->origin = best;
	ring_forget_position(ring);
}

/* `after` is the share of the stage's work that belongs to the next lap. */
static struct lap ring_end_lap(struct ring *ring, const struct stage *stage, double after)
{
	const struct point *point = &stage->point;
	double span_ns = MIN(point->work_ns, less_by(point->time_ns, stage[-1].point.time_ns));
	struct lap lap = ring->lap;
	double ratio;

	lap.end_ns = point->time_ns - (uint64_t)(after * span_ns);
	lap.work_ns -= after * point->work_ns;
	ratio = lap.work_ns / ring->period_ns;
	if (ratio < LAP_RATIO_MAX && ratio > 1 / LAP_RATIO_MAX)
		lap.code_fit = atlas_learn(&ring->atlas, ring->lessons, ring->n_lessons);
	if (ring->whole && lap.gain > 0)
		ring->period_ns *= 1 + PERIOD_GAIN * CLAMP(ratio - 1, -0.5, 1);

	ring->n_lessons = 0;
	ring->lap = (struct lap){ .work_ns = after * point->work_ns };
	ring->whole = true;
	return lap;
}

static void ring_finalise(struct ring *ring, const struct stage *stage, double position,
                          struct ring_news *news)
{
	double place = position + ring->origin;
	struct landmark *landmark = &ring->landmarks[place_index(place)];

	ring->lap.work_ns += stage->point.work_ns;
	if (position >= PLACES) {
		double after = (position - PLACES) / MAX(position - ring->position, 1e-3);

		news->laps[news->n_laps++] = ring_end_lap(ring, stage, MIN(after, 1));
		position -= PLACES;
	}
	ring->position = position;
	ring->lap.gain += stage->gain;
	ring->lap.n_points++;

	landmark->visits++;
	landmark->certainty += places_dot(&stage->belief, &stage->belief);
	landmark->held_ns +=
		less_by(stage->point.time_ns, stage[-1].point.time_ns + stage->point.work_ns);

	if (ring->n_lessons < RING_LESSONS)
		ring->lessons[ring->n_lessons++] = (struct lesson){ stage->point, place };
}

/*
 * The mean advance that led to a place. A leap counts as the one nearest to the expected advance.
 */
static double stage_arrival(const struct stage *stage, double place)
{
	const struct places *before = &stage[-1].belief;
	long least = lrintf(stage->advance) - PLACES / 2;
	size_t index = place_index(place);
	float total = 0, sum = 0;

	for (long move = least; move < least + PLACES; move++) {
		float chance = stage->moves.at[(size_t)move % PLACES] *
		               before->at[(index - move) % PLACES];

		total += chance;
		sum += chance * move;
	}
	return sum / total;
}

static size_t places_likeliest(const struct places *places)
{
	size_t best = 0;

	for (size_t i = 1; i < PLACES; i++)
		if (places->at[i] > places->at[best])
			best = i;
	return best;
}

/* Makes all but the last `lag` stages final. */
static void ring_trace_back(struct ring *ring, size_t lag, struct ring_news *news)
{
	size_t last = ring->n_stages - 1, n_final = last - lag;
	double places[RING_STAGES];

	places[last] = places_likeliest(&ring->stages[last].belief);
	for (size_t i = last; i > 0; i--)
		places[i - 1] = places[i] - stage_arrival(&ring->stages[i], places[i]);

	/* Hindsight may have moved the stage that was final already, but not by a lap. */
	double moved = remainder(places[0] - ring->origin - ring->position, PLACES);

	for (size_t i = 1; i <= n_final; i++, moved = 0)
		ring_finalise(ring, &ring->stages[i],
		              ring->position + moved + places[i] - places[i - 1], news);

	ring->n_stages -= n_final;
	memmove(ring->stages, ring->stages + n_final, ring->n_stages * sizeof(*ring->stages));
}

/* Moves the belief of the stage before on by this stage's advance. */
static void stage_predict(struct stage *stage)
{
	float chance = expf(-stage->advance), twice[2 * PLACES];
	struct places belief;

	memcpy(twice, &stage[-1].belief, sizeof(belief));
	memcpy(twice + PLACES, &stage[-1].belief, sizeof(belief));
	for (size_t i = 0; i < PLACES; i++)
		belief.at[i] = stage->moves.at[i] = LEAP_CHANCE;

	for (size_t move = 0; move < PLACES && (move < stage->advance || chance > LEAP_CHANCE);
	     move++) {
		const float *from = twice + PLACES - move;

		stage->moves.at[move] += chance;
		for (size_t i = 0; i < PLACES; i++)
			belief.at[i] += chance * from[i];
		chance *= stage->advance / (move + 1);
	}
	stage->belief = belief;
}

static void stage_observe(struct stage *stage, const struct atlas *atlas)
{
	struct places odds = atlas_odds(atlas, &stage->point);
	float evidence = places_dot(&stage->belief, &odds), scale = 1 / evidence;

	for (size_t i = 0; i < PLACES; i++)
		stage->belief.at[i] *= odds.at[i] * scale;
	stage->gain = logf(evidence);
}

/* With nothing learnt, the first point defines the origin. */
static void ring_begin(struct ring *ring, struct stage *stage)
{
	bool learnt = ring->atlas.n_points > 0;

	for (size_t i = 0; i < PLACES; i++)
		stage->belief.at[i] = learnt ? 1.0F / PLACES : i == 0;
	stage_observe(stage, &ring->atlas);
	ring->position = fmod(places_likeliest(&stage->belief) + PLACES - ring->origin, PLACES);
}

/* An atlas of one or two laps would lead the ring astray, so those go by the clock alone. */
static void ring_seed(struct ring *ring, struct stage *stage)
{
	ring->seeded += stage->advance;
	if (ring->seeded >= SEED_LAPS * PLACES)
		return;

	stage->belief = (struct places){ 0 };
	stage->belief.at[place_index(ring->seeded)] = 1;
}

/* Code that is new counts as part of the body only for a single point. */
static bool ring_admits(struct ring *ring, const struct point *point)
{
	enum body_role role = body_role(&ring->body, point);
	bool admitted = role == BODY_MEMBER || (role == BODY_UNKNOWN && ring->in_body);

	ring->in_body = role == BODY_MEMBER;
	return admitted;
}

void ring_add(struct ring *ring, const struct point *point, struct ring_news *ret)
{
	double work_ns = ring->skipped_ns + point->work_ns;
	float advance = work_ns / ring->period_ns * PLACES;

	ret->n_laps = 0;
	ret->stuck = ring->lap.work_ns > STUCK_RATIO * ring->period_ns;
	ret->outside = !ring_admits(ring, point);
	ret->weighed = !ret->outside && advance * LAP_POINTS_MAX >= PLACES;
	ret->blind = ret->weighed && advance > PLACES * 0.6;
	if (!ret->weighed) {
		ring->skipped_ns = ret->outside ? ring->skipped_ns : work_ns;
		return;
	}
	if (ret->blind) {
		if (ring->n_stages > 1)
			ring_trace_back(ring, 0, ret);
		ring_forget_position(ring);
	}

	struct stage *stage = &ring->stages[ring->n_stages++];
	size_t lag = MAX(2, LAG_PLACES / advance);

	ring->skipped_ns = 0;
	stage->point = *point;
	stage->point.work_ns = work_ns;
	stage->advance = advance;
	if (ring->n_stages == 1) {
		ring_begin(ring, stage);
	} else {
		stage_predict(stage);
		stage_observe(stage, &ring->atlas);
		ring_seed(ring, stage);
	}
	ret->gain = stage->gain;
	if (ring->n_stages > 2 * lag)
		ring_trace_back(ring, lag, ret);
}
