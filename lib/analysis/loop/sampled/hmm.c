/* SPDX-License-Identifier: MIT */

/*
 * A hidden Markov model whose states lie on a circle, equally far apart in CPU time. Between two
 * points the thread moves on by a Poisson number of states, with a mean in proportion to the work
 * between them. So the model holds at any sample rate, and a round's length may vary by
 * 1 / sqrt(STATES), or 18%, at little cost. Its clock stands still in interludes.
 *
 * The forward algorithm gives a belief at each point. A point's position becomes final a few points
 * later, by tracing back from the latest belief, and a round ends where positions pass the origin.
 * Only then are its points learnt, so every score is that of a prediction from earlier rounds.
 *
 * Foreseeing the next point proves no cycle, since any code tends to go on for a while. So each
 * point is also forecast from where the thread was a quarter to half a round ago. Its `skill` is
 * the chance that the thread has moved on by the clock since, rather than stayed, less a half.
 * Without a cycle, that is 0 on average or less.
 */

#include "analysis/loop/sampled/hmm.h"
#include "analysis/loop/sampled/recurrence.h"

/* The chance of a move to any one state, by which the model recovers from a wrong belief. */
#define LEAP_CHANCE (expf(-RECURRENCE_EVIDENCE) / STATES)

/* A position is final when the thread is so many states further. */
#define LAG_STATES 4

/* What so few rounds teach would lead the model astray, so they go by the clock alone. */
#define SEED_ROUNDS 2

struct hmm *hmm_new(const struct window *window, double period_ns)
{
	struct hmm *hmm = calloc(1, sizeof(*hmm));

	if (!hmm)
		return NULL;

	hmm->period_ns = period_ns;
	emission_init(&hmm->emission);
	body_learn(&hmm->body, window, period_ns);
	return hmm;
}

void hmm_free(struct hmm *hmm)
{
	if (!hmm)
		return;

	body_done(&hmm->body);
	emission_done(&hmm->emission);
	free(hmm);
}

/* The advance in states that a point stands for, or 0 to skip it. New code gets only one point. */
static float hmm_admit(struct hmm *hmm, struct point *point)
{
	enum body_role role = body_role(&hmm->body, point);
	bool admitted = role == BODY_MEMBER || (role == BODY_UNKNOWN && hmm->in_body);

	hmm->in_body = role == BODY_MEMBER;
	hmm->skipped_ns += admitted ? point->work_ns : 0;
	if (hmm->skipped_ns * ROUND_POINTS_MAX < hmm->period_ns)
		return 0;

	point->work_ns = hmm->skipped_ns;
	hmm->skipped_ns = 0;
	return point->work_ns / hmm->period_ns * STATES;
}

size_t hmm_seed(struct hmm *hmm, const struct window *window)
{
	size_t left = window->size;

	for (double position = SEED_ROUNDS * STATES; left > 0 && position > 0;) {
		struct point point = *window_at(window, --left);
		float advance = hmm_admit(hmm, &point);

		if (advance > 0)
			emission_learn(&hmm->emission, &point, position);
		position -= advance;
	}
	return left;
}

static size_t states_likeliest(const struct states *states)
{
	size_t best = 0;

	for (size_t i = 1; i < STATES; i++)
		if (states->at[i] > states->at[best])
			best = i;
	return best;
}

static void hmm_forget_position(struct hmm *hmm)
{
	hmm->n_columns = 0;
	hmm->round = (struct hmm_round){ 0 };
}

/* Pauses lower the score, since a boundary next to one would fall now before it and now after. */
void hmm_rewind(struct hmm *hmm)
{
	struct states scores;

	for (size_t state = 0; state < STATES; state++) {
		float clarity = 0, dwell = 1;

		for (int i = -LAG_STATES; i <= LAG_STATES; i++) {
			clarity += (LAG_STATES - abs(i)) * hmm->clarity.at[(state + i) % STATES];
			dwell += (LAG_STATES - abs(i)) * hmm->dwell.at[(state + i) % STATES];
		}
		scores.at[state] = clarity / dwell;
	}
	hmm->origin = states_likeliest(&scores);
	hmm_forget_position(hmm);
}

/* `after` is the share of the column's work that belongs to the next round. */
static struct hmm_round hmm_end_round(struct hmm *hmm, const struct column *column, double after)
{
	const struct point *point = &column->point;
	double span_ns = MIN(point->work_ns, less_by(point->time_ns, column[-1].point.time_ns));
	struct hmm_round round = hmm->round;

	round.end_ns = point->time_ns - (uint64_t)(after * span_ns);
	round.work_ns -= after * point->work_ns;
	FOREACH(placed, hmm->placed, MIN(round.n_points, ELEMENTSOF(hmm->placed)))
		emission_learn(&hmm->emission, &placed->point, placed->position);
	if (round.whole && round.gain > 0)
		hmm->period_ns +=
			RECURRENCE_SMOOTHING * MIN(round.work_ns - hmm->period_ns, hmm->period_ns);

	hmm->round = (struct hmm_round){ .work_ns = after * point->work_ns, .whole = true };
	return round;
}

static void hmm_finalise(struct hmm *hmm, const struct column *column, double position,
                         struct hmm_news *news)
{
	const struct point *point = &column->point;
	size_t state = state_at(position + hmm->origin);

	hmm->round.work_ns += point->work_ns;
	if (position >= STATES) {
		double after = fmin((position - STATES) / fabs(position - hmm->position), 1);

		news->rounds[news->n_rounds++] = hmm_end_round(hmm, column, after);
		position -= STATES;
	}
	hmm->position = position;
	if (hmm->round.n_points < ELEMENTSOF(hmm->placed))
		hmm->placed[hmm->round.n_points] =
			(struct placed){ *point, position + hmm->origin };
	hmm->round.n_points++;
	hmm->round.gain += column->gain;
	hmm->round.code_gain += column->code_gain;
	hmm->round.skill += column->skill;

	hmm->clarity.at[state] += point->work_ns * states_dot(&column->belief, &column->belief);
	hmm->dwell.at[state] += less_by(point->time_ns, column[-1].point.time_ns);
}

/* The mean move that led to a position. A leap counts as the one nearest to the expected move. */
static double column_arrival(const struct column *column, double position)
{
	long least = lrintf(column->advance) - STATES / 2;
	size_t state = state_at(position);
	float total = 0, sum = 0;

	for (long move = least; move < least + STATES; move++) {
		float chance = column->moves.at[(size_t)move % STATES] *
		               column[-1].belief.at[(state - move) % STATES];

		total += chance;
		sum += chance * move;
	}
	return sum / total;
}

/* Makes all but the last `lag` columns final. */
static void hmm_trace_back(struct hmm *hmm, size_t lag, struct hmm_news *news)
{
	size_t last = hmm->n_columns - 1, n_final = last - lag;
	double path[STATES], moved;

	path[last] = states_likeliest(&hmm->trellis[last].belief);
	for (size_t i = last; i > 0; i--)
		path[i - 1] = path[i] - column_arrival(&hmm->trellis[i], path[i]);

	/* Hindsight may have moved the column that was final already, but not by a round. */
	moved = remainder(path[0] - hmm->origin - hmm->position, STATES);
	for (size_t i = 1; i <= n_final; i++, moved = 0)
		hmm_finalise(hmm, &hmm->trellis[i], hmm->position + moved + path[i] - path[i - 1],
		             news);

	hmm->n_columns -= n_final;
	memmove(hmm->trellis, hmm->trellis + n_final, hmm->n_columns * sizeof(*hmm->trellis));
}

/* Moves the belief of the column before on by this column's advance. */
static void column_predict(struct column *column)
{
	float chance = expf(-column->advance), twice[2 * STATES];
	struct states belief;

	memcpy(twice, &column[-1].belief, sizeof(belief));
	memcpy(twice + STATES, &column[-1].belief, sizeof(belief));
	for (size_t i = 0; i < STATES; i++)
		belief.at[i] = column->moves.at[i] = LEAP_CHANCE;

	for (size_t move = 0; move < STATES && (move < column->advance || chance > LEAP_CHANCE);
	     move++) {
		const float *from = twice + STATES - move;

		column->moves.at[move] += chance;
		for (size_t i = 0; i < STATES; i++)
			belief.at[i] += chance * from[i];
		chance *= column->advance / (move + 1);
	}
	column->belief = belief;
}

static void hmm_observe(struct hmm *hmm, struct column *column)
{
	struct states odds =
		emission_odds(&hmm->emission, &column->point, &column->belief, &column->code_gain);
	float likelihood = states_dot(&column->belief, &odds), moved;
	struct fix *fix = hmm->fixes;

	for (size_t i = 0; i < STATES; i++)
		column->belief.at[i] *= odds.at[i] / likelihood;
	column->gain = logf(likelihood);

	hmm->clock += column->advance;
	if (hmm->clock - fix[1].clock >= STATES / 4.0) {
		fix[0] = fix[1];
		fix[1] = (struct fix){ hmm->clock, states_likeliest(&column->belief) };
	}
	moved = odds.at[state_at(fix->state + hmm->clock - fix->clock)];
	column->skill = moved / (moved + odds.at[fix->state]) - 0.5F;
}

void hmm_add(struct hmm *hmm, const struct point *sampled, struct hmm_news *ret)
{
	struct point point = *sampled;
	float advance = hmm_admit(hmm, &point);
	struct column *column;
	size_t lag;

	ret->n_rounds = 0;
	ret->weighed = advance > 0;
	ret->blind = advance > STATES / 2.0; /* by the sampling theorem */
	if (!ret->weighed)
		return;

	if (ret->blind) {
		if (hmm->n_columns > 1)
			hmm_trace_back(hmm, 0, ret);
		hmm_forget_position(hmm);
	}

	column = &hmm->trellis[hmm->n_columns++];
	column->point = point;
	column->advance = advance;
	if (hmm->n_columns > 1)
		column_predict(column);
	else
		column->belief = hmm->emission.all.share;
	hmm_observe(hmm, column);
	ret->gain = column->gain;

	lag = 1 + (size_t)(LAG_STATES / advance);
	if (hmm->n_columns == 1)
		hmm->position = state_at(states_likeliest(&column->belief) - hmm->origin);
	else if (hmm->n_columns > 2 * lag)
		hmm_trace_back(hmm, lag, ret);
}
