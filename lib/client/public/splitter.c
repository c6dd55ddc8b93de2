/* SPDX-License-Identifier: MIT */

/*
 * A plan is to use one side alone, or both with one threshold of length. Within a plan for both,
 * the cut is steered so that they finish together. With H and D their work, and h and d their
 * times:
 *
 *     H/D  <-  H/D * (d/h)^gain
 *
 * A gain of 1 is exact where time is in proportion to work. It grows while the error keeps its
 * sign, as it does where a launch has a fixed cost, and shrinks when that alternates, as it does
 * with noise or where the rows at the cut are dearer than the rest.
 *
 * Neither that rule nor the model of rows knows of a memory bus that the two contend for, or
 * whether the device really runs in lockstep. So now and then the plans next to the leading one get
 * a few steps each, and the clock decides.
 */

#include "phased.h"
#include "rows.h"
#include <math.h>

#define GAIN_MIN 0.2
#define GAIN_MAX 1.5
#define GAIN_GROWTH 1.4

/* A jump in log(d/h) above this may be one preemption, and is believed when it comes again. */
#define ERROR_SURPRISING 0.25

/* A plan's time is the least of so many steps, since what disturbs a step only lengthens it. */
#define STEPS_JUDGED 4

/* With one brief rival after these, a coarse split is settled in ten steps. */
#define STEPS_SETTLING 6

/* A rival's first step has cold caches. After the next it is dropped, if it is so much slower. */
#define STEPS_BRIEF 2
#define RIVAL_HOPELESS 1.2
#define RIVAL_WINS 0.97

/* Rivals may cost this share of the time. */
#define EXPLORING_SHARE 0.01
#define STEPS_RESTING_MIN 50

/* One side alone shows nothing of the other, so when it slows by this factor, both are tried. */
#define SLOWED 1.25

enum sides {
	SIDES_BOTH,
	SIDES_HOST,
	SIDES_DEVICE,
};

enum rival {
	RIVAL_MODEL,
	RIVAL_LOWER,
	RIVAL_HIGHER,
	RIVAL_COARSE,
	RIVAL_ALONE,
	RIVALS,
};

struct plan {
	enum sides sides;
	size_t threshold;
	size_t blocks; /* before the cut */
	double ratio;  /* H/D, as it should be */
	double gain;
	double error; /* the latest log(d/h) */
	double times_ns[STEPS_JUDGED];
	uint64_t n_steps;
};

struct phased_splitter {
	struct rows rows;
	struct plan leader;
	struct plan rival;
	bool rival_runs;
	enum rival next_rival;
	uint64_t tried;      /* a bit for each threshold that has run in this contest */
	uint64_t contest_at; /* the leader's step after which the next rival runs */
	double lost_steps;   /* to the rivals of this contest */
	double won_ns;       /* the leader's time at the end of the latest */
};

static struct plan plan_both(const struct rows *rows, size_t threshold, double ratio)
{
	return (struct plan){ SIDES_BOTH, threshold, rows_balance(rows, threshold, ratio), ratio,
		              .gain = 1 };
}

/* It keeps the ratio, for when both are tried again. */
static struct plan plan_alone(const struct rows *rows, enum sides sides, double ratio)
{
	return (struct plan){ sides, rows->n_thresholds - 1,
		              sides == SIDES_HOST ? rows->n_blocks : 0, .ratio = ratio };
}

static double plan_ns(const struct plan *plan)
{
	double least = INFINITY;

	FOREACH(ns, plan->times_ns, MIN(plan->n_steps, STEPS_JUDGED))
		least = fmin(least, *ns);
	return least;
}

static void plan_steer(struct plan *plan, const struct rows *rows, double error)
{
	struct rows_work work = rows_work(rows, plan->threshold, plan->blocks);
	bool is_large = fabs(error) > ERROR_SURPRISING;
	bool was_large = fabs(plan->error) > ERROR_SURPRISING;
	bool persists = error * plan->error > 0;

	plan->error = error;
	if (work.host == 0 || work.device == 0 || (plan->n_steps > 0 && is_large && !was_large))
		return;

	if (plan->n_steps > 0)
		plan->gain = CLAMP(persists ? plan->gain * GAIN_GROWTH : plan->gain / 2,
		                   persists && is_large ? 1 : GAIN_MIN, GAIN_MAX);
	plan->ratio = work.host / work.device * exp(plan->gain * error);
	plan->blocks = rows_balance(rows, plan->threshold, plan->ratio);
}

static struct phased_splitter *splitter_new(const uint32_t *lengths, size_t n, size_t lanes)
{
	struct phased_splitter *splitter = n > 0 && lanes > 0 ? calloc(1, sizeof(*splitter)) : NULL;

	if (!splitter || rows_init(&splitter->rows, lengths, n, lanes) < 0) {
		phased_splitter_free(splitter);
		return NULL;
	}
	splitter->leader = plan_both(&splitter->rows, rows_best_threshold(&splitter->rows, 1), 1);
	splitter->contest_at = STEPS_SETTLING;
	return splitter;
}

struct phased_splitter *phased_splitter_new(size_t n_items)
{
	return splitter_new(NULL, n_items, 1);
}

struct phased_splitter *phased_splitter_new_rows(const uint32_t *lengths, size_t n_rows,
                                                 size_t lanes)
{
	return lengths ? splitter_new(lengths, n_rows, lanes) : NULL;
}

void phased_splitter_free(struct phased_splitter *splitter)
{
	if (splitter)
		rows_done(&splitter->rows);
	free(splitter);
}

static const struct plan *current(const struct phased_splitter *splitter)
{
	return splitter->rival_runs ? &splitter->rival : &splitter->leader;
}

size_t phased_splitter_cut(const struct phased_splitter *splitter)
{
	const struct rows *rows = &splitter->rows;
	size_t blocks = current(splitter)->blocks;

	return blocks == rows->n_blocks ? rows->n : blocks * rows->block_rows;
}

uint32_t phased_splitter_threshold(const struct phased_splitter *splitter)
{
	size_t threshold = current(splitter)->threshold;

	return threshold + 1 == splitter->rows.n_thresholds ? UINT32_MAX : UINT32_C(1) << threshold;
}

static enum sides faster_side(const struct rows *rows, double ratio)
{
	size_t none = rows->n_thresholds - 1;

	return rows_work(rows, none, rows->n_blocks).host <= rows_work(rows, none, 0).device * ratio
	               ? SIDES_HOST
	               : SIDES_DEVICE;
}

/* Returns false where there is no such rival, or it has had its turn. */
static bool enter_rival(struct phased_splitter *splitter, enum rival rival)
{
	const struct rows *rows = &splitter->rows;
	const struct plan *leader = &splitter->leader;
	const size_t thresholds[RIVALS] = {
		[RIVAL_MODEL] = rows_best_threshold(rows, leader->ratio),
		[RIVAL_LOWER] = leader->threshold - 1,
		[RIVAL_HIGHER] = leader->threshold + 1,
		[RIVAL_COARSE] = rows->n_thresholds - 1,
	};
	size_t threshold = thresholds[rival];

	if (rival == RIVAL_ALONE) {
		splitter->rival = plan_alone(rows, faster_side(rows, leader->ratio), leader->ratio);
		return leader->sides == SIDES_BOTH;
	}
	if (leader->sides == SIDES_BOTH)
		splitter->tried |= UINT64_C(1) << leader->threshold;
	if (threshold >= rows->n_thresholds || splitter->tried >> threshold & 1)
		return false;

	splitter->tried |= UINT64_C(1) << threshold;
	splitter->rival = plan_both(rows, threshold, leader->ratio);
	return true;
}

static void continue_contest(struct phased_splitter *splitter)
{
	while (splitter->next_rival < RIVALS)
		if ((splitter->rival_runs = enter_rival(splitter, splitter->next_rival++)))
			return;

	splitter->contest_at =
		splitter->leader.n_steps +
		(uint64_t)CLAMP(splitter->lost_steps / EXPLORING_SHARE, STEPS_RESTING_MIN, 1e9);
	splitter->won_ns = plan_ns(&splitter->leader);
	splitter->next_rival = 0;
	splitter->tried = 0;
	splitter->lost_steps = 0;
}

static void judge_rival(struct phased_splitter *splitter, double step_ns)
{
	struct plan *rival = &splitter->rival, *leader = &splitter->leader;
	double slowness = plan_ns(rival) / plan_ns(leader);
	bool is_balanced = fabs(rival->error) <= ERROR_SURPRISING;

	splitter->lost_steps += step_ns / plan_ns(leader) - 1;
	if (rival->n_steps < STEPS_BRIEF ||
	    (rival->n_steps < STEPS_JUDGED && !(is_balanced && slowness > RIVAL_HOPELESS)))
		return;

	if (slowness < RIVAL_WINS) {
		*leader = *rival;
		if (leader->sides == SIDES_BOTH)
			splitter->next_rival = RIVAL_LOWER;
		else /* what it will cost to try both again */
			splitter->lost_steps = STEPS_JUDGED * (1 / slowness - 1);
	} else if (leader->sides != SIDES_BOTH) {
		leader->ratio = rival->ratio;
	}
	splitter->rival_runs = false;
	continue_contest(splitter);
}

void phased_splitter_charge(struct phased_splitter *splitter, uint64_t host_ns, uint64_t device_ns)
{
	struct plan *plan = splitter->rival_runs ? &splitter->rival : &splitter->leader;
	double host = plan->sides == SIDES_DEVICE ? 1 : fmax((double)host_ns, 1);
	double device = plan->sides == SIDES_HOST ? 1 : fmax((double)device_ns, 1);

	if (plan->sides == SIDES_BOTH)
		plan_steer(plan, &splitter->rows, log(device / host));
	plan->times_ns[plan->n_steps++ % STEPS_JUDGED] = fmax(host, device);

	if (splitter->rival_runs)
		judge_rival(splitter, fmax(host, device));
	else if (plan->n_steps >= splitter->contest_at ||
	         (plan->sides != SIDES_BOTH && plan_ns(plan) > SLOWED * splitter->won_ns))
		continue_contest(splitter);
}
