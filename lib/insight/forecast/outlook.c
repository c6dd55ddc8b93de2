/* SPDX-License-Identifier: MIT */

/*
 * The steps, less their cycle, are averaged into at most BLOCKS_MAX blocks. Time counts in blocks
 * from here on, and a block's value is its mean step over the mean of all. Each hypothesis reads
 * the blocks as
 *
 *   level + shape(t) + wander(t) + noise
 *
 * where the shape is nothing, a warm-up that fades, or a drift that goes on, and the wander is
 * noise that is correlated over some length. The forecast is the mixture of the hypotheses'
 * forecasts, each weighted by its evidence. So a drift is extrapolated only where wander does not
 * explain it as well, and where both could, the interval covers both.
 */

#include "insight/forecast/outlook.h"
#include "insight/forecast/cycle.h"
#include "insight/forecast/kriging.h"
#include "stats/stats.h"

#define BLOCKS_MAX 32

/* A drift is trusted to go on for so many times the span on which it was seen. */
#define DRIFT_SPANS 8

/* Of a run, for telling how far it strayed. */
#define EARLY_PART 4
#define EARLY_STEPS_MIN 16

/* Bounds a falling drift. */
#define LEVEL_MIN 0.25

enum shape {
	SHAPE_NONE,
	SHAPE_BRIEF_WARMUP,
	SHAPE_WARMUP,
	SHAPE_LONG_WARMUP,
	SHAPE_SLOW_WARMUP,
	SHAPE_DRIFT,
	SHAPES,
};

/* Most loops keep their pace. Steps that get faster mostly level off, and those that get slower go
 * on. */
static const double falling_priors[SHAPES] = { 0.6, 0.11, 0.11, 0.11, 0.06, 0.01 };
static const double rising_priors[SHAPES] = { 0.6, 0.02, 0.02, 0.02, 0.02, 0.32 };

/* The e-folds by which a warm-up has faded by now. */
static const double fading[SHAPES] = {
	[SHAPE_BRIEF_WARMUP] = 14,
	[SHAPE_WARMUP] = 7,
	[SHAPE_LONG_WARMUP] = 3.5,
	[SHAPE_SLOW_WARMUP] = 1.75,
};

/* The variance of a shape's size, over that of the noise and wander: it must stand well out. */
#define SHAPE_VARIANCE 100

static const struct wander {
	double variance; /* over that of the noise */
	double length;   /* as a share of the past */
	double prior;
} wanders[] = {
	{ 0, 1, 0.3 },     { 1, 0.05, 0.1 }, { 10, 0.05, 0.1 }, { 1, 0.2, 0.1 }, { 10, 0.2, 0.1 },
	{ 100, 0.2, 0.1 }, { 1, 1, 0.05 },   { 10, 1, 0.05 },   { 100, 1, 0.1 },
};

#define HYPOTHESES (SHAPES * ELEMENTSOF(wanders))

struct hypothesis {
	enum shape shape;
	const struct wander *wander;
	struct kriging kriging;
	double weight;
};

struct outlook {
	size_t n_blocks;
	double block_iterations;
	double mean_ns;
	double surprise;
	struct cycle cycle;
	struct hypothesis hypotheses[HYPOTHESES];
};

/* The mean of a shape from one time to a later one, both as shares of the past. */
static double shape_mean(enum shape shape, double from, double to)
{
	double rate = fading[shape], last = MIN(to, DRIFT_SPANS);

	if (shape == SHAPE_NONE)
		return 0;
	if (shape == SHAPE_DRIFT)
		return ((last - from) * (from + last) / 2 + (to - last) * last) / (to - from);
	return (exp(-rate * from) - exp(-rate * to)) / (rate * (to - from));
}

static double block_shape(const struct hypothesis *hypothesis, size_t block)
{
	double n = hypothesis->kriging.n;

	return shape_mean(hypothesis->shape, block / n, (block + 1) / n);
}

static double shape_variance(const struct hypothesis *hypothesis)
{
	return SHAPE_VARIANCE * (1 + hypothesis->wander->variance);
}

static void hypothesis_fit(struct hypothesis *hypothesis, const double *blocks)
{
	const struct wander *wander = hypothesis->wander;
	size_t n = hypothesis->kriging.n;

	for (size_t i = 0; i < n; i++)
		for (size_t k = 0; k <= i; k++)
			hypothesis->kriging.factor[i * n + k] =
				(i == k) +
				wander->variance * exp(-(double)(i - k) / (wander->length * n)) +
				shape_variance(hypothesis) * block_shape(hypothesis, i) *
					block_shape(hypothesis, k);
	kriging_fit(&hypothesis->kriging, blocks);
}

/*
 * The mean over the next `horizon` blocks. With x = horizon / length, the wander's mean has the
 * variance 2 (x - 1 + e^-x) / x^2, and (1 - e^-x) / x of the covariances that its start has.
 */
static struct belief hypothesis_predict(const struct hypothesis *hypothesis, double horizon)
{
	const struct wander *wander = hypothesis->wander;
	size_t n = hypothesis->kriging.n;
	double length = wander->length * n, x = horizon / length, covariances[BLOCKS_MAX];
	double shape = shape_mean(hypothesis->shape, 1, 1 + horizon / n);

	for (size_t i = 0; i < n; i++)
		covariances[i] = wander->variance * exp(-(n - i - 0.5) / length) * -expm1(-x) / x +
		                 shape_variance(hypothesis) * shape * block_shape(hypothesis, i);
	return kriging_predict(&hypothesis->kriging, covariances,
	                       1 / horizon + wander->variance * 2 * (x + expm1(-x)) / (x * x) +
	                               shape_variance(hypothesis) * shape * shape);
}

/* A cycle goes by single steps, so those of a batch each get their share. */
static bool remove_cycle(struct cycle *cycle, const struct run_step *steps, size_t n,
                         size_t iterations, uint64_t done, double *ns)
{
	CLEANUP(freep) double *singles = calloc(iterations, sizeof(*singles));
	double *at = singles;

	if (!singles)
		return false;
	for (size_t i = 0; i < n; i++)
		for (size_t k = 0; k < steps[i].count; k++)
			*at++ = ns[i] / steps[i].count;
	cycle_remove(cycle, singles, iterations, done);
	at = singles;
	for (size_t i = 0; i < n; at += steps[i++].count)
		ns[i] = stats_mean(at, steps[i].count) * steps[i].count;
	return true;
}

static bool make_blocks(struct outlook *outlook, const struct run_step *steps, size_t n,
                        uint64_t done, double blocks[BLOCKS_MAX])
{
	CLEANUP(freep) double *ns = calloc(n, sizeof(*ns));
	double total_ns = 0, iterations = 0;

	if (!ns)
		return false;
	for (size_t i = 0; i < n; i++) {
		total_ns += ns[i] = outlook_cost_ns(steps, i);
		iterations += steps[i].count;
	}
	if (iterations <= 2.0 * n &&
	    !remove_cycle(&outlook->cycle, steps, n, (size_t)iterations, done, ns))
		return false;

	outlook->n_blocks = MIN(n, BLOCKS_MAX);
	outlook->block_iterations = iterations / outlook->n_blocks;
	outlook->mean_ns = MAX(total_ns / iterations, 1);
	for (size_t block = 0, i = 0; block < outlook->n_blocks; block++) {
		double sum_ns = 0, count = 0;

		for (; i < (block + 1) * n / outlook->n_blocks; i++) {
			sum_ns += ns[i];
			count += steps[i].count;
		}
		blocks[block] = sum_ns / count / outlook->mean_ns;
	}
	return true;
}

static void weigh(struct outlook *outlook, const double *blocks)
{
	size_t half = outlook->n_blocks / 2;
	bool rises = stats_mean(blocks + half, outlook->n_blocks - half) > stats_mean(blocks, half);
	const double *shape_priors = rises ? rising_priors : falling_priors;
	double best = -INFINITY, total = 0;

	FOREACH(hypothesis, outlook->hypotheses, HYPOTHESES)
		best = MAX(best, hypothesis->kriging.log_evidence);
	FOREACH(hypothesis, outlook->hypotheses, HYPOTHESES) {
		hypothesis->weight = shape_priors[hypothesis->shape] * hypothesis->wander->prior *
		                     exp(hypothesis->kriging.log_evidence - best);
		total += hypothesis->weight;
	}
	FOREACH(hypothesis, outlook->hypotheses, HYPOTHESES)
		hypothesis->weight /= total;
}

struct outlook *outlook_new(const struct run_step *steps, size_t n_steps, uint64_t done)
{
	CLEANUP(outlook_freep) struct outlook *outlook = calloc(1, sizeof(*outlook));
	double blocks[BLOCKS_MAX];

	if (!outlook || !make_blocks(outlook, steps, n_steps, done, blocks))
		return NULL;

	for (size_t i = 0; i < HYPOTHESES; i++) {
		struct hypothesis *hypothesis = &outlook->hypotheses[i];

		hypothesis->shape = i % SHAPES;
		hypothesis->wander = &wanders[i / SHAPES];
		if (kriging_init(&hypothesis->kriging, outlook->n_blocks) < 0)
			return NULL;
		hypothesis_fit(hypothesis, blocks);
	}
	weigh(outlook, blocks);
	outlook->surprise = OUTLOOK_SURPRISE;
	return TAKE_PTR(outlook);
}

void outlook_free(struct outlook *outlook)
{
	if (!outlook)
		return;
	FOREACH(hypothesis, outlook->hypotheses, HYPOTHESES)
		kriging_done(&hypothesis->kriging);
	free(outlook);
}

static double mixture_quantile(const struct outlook *outlook, const struct belief *beliefs,
                               double probability)
{
	double low = LEVEL_MIN, high = 1e4;

	while (high > low * (1 + 1e-7)) {
		double middle = sqrt(low * high), below = 0;

		for (size_t i = 0; i < HYPOTHESES; i++)
			below += outlook->hypotheses[i].weight *
			         normal_below((middle - beliefs[i].mean) / beliefs[i].deviation);
		if (below < probability)
			low = middle;
		else
			high = middle;
	}
	return high;
}

static double time_quantile(const struct outlook *outlook, double iterations, double probability)
{
	double horizon = iterations / outlook->block_iterations;
	double surprise = outlook->surprise * sqrt(horizon / (horizon + outlook->n_blocks));
	double spared_ns = probability < 0.5 ? iterations * outlook->cycle.doubtful_ns : 0;
	struct belief beliefs[HYPOTHESES];

	if (iterations <= 0)
		return 0;

	for (size_t i = 0; i < HYPOTHESES; i++) {
		beliefs[i] = hypothesis_predict(&outlook->hypotheses[i], horizon);
		beliefs[i].deviation = hypot(beliefs[i].deviation, surprise);
	}
	return fmax(0, iterations * outlook->mean_ns *
	                               mixture_quantile(outlook, beliefs, probability) +
	                       cycle_excess(&outlook->cycle, iterations) - spared_ns);
}

struct estimate outlook_time(const struct outlook *outlook, double iterations)
{
	return (struct estimate){
		.value = time_quantile(outlook, iterations, 0.5),
		.low = time_quantile(outlook, iterations, INTERVAL_LOW),
		.high = time_quantile(outlook, iterations, INTERVAL_HIGH),
	};
}

static double iterations_within(const struct outlook *outlook, double ns, double probability)
{
	uint64_t fit = 0, unfit = UINT64_C(1) << 53;

	while (unfit - fit > 1) {
		uint64_t middle = fit + (unfit - fit) / 2;

		if (time_quantile(outlook, (double)middle, probability) <= ns)
			fit = middle;
		else
			unfit = middle;
	}
	return (double)fit;
}

struct estimate outlook_iterations(const struct outlook *outlook, double ns)
{
	return (struct estimate){
		.value = iterations_within(outlook, ns, 0.5),
		.low = iterations_within(outlook, ns, INTERVAL_HIGH),
		.high = iterations_within(outlook, ns, INTERVAL_LOW),
	};
}

void outlook_allow(struct outlook *outlook, double deviation)
{
	outlook->surprise = fmax(outlook->surprise, deviation);
}

double outlook_strayed(const struct run_step *steps, size_t n_steps)
{
	size_t n_early = n_steps / EARLY_PART;
	CLEANUP(outlook_freep)
	struct outlook *outlook = n_early < EARLY_STEPS_MIN ? NULL : outlook_new(steps, n_early, 0);
	double ns = 0, iterations = 0;

	if (!outlook)
		return NAN;
	for (size_t i = n_early; i < n_steps; i++) {
		ns += outlook_cost_ns(steps, i) - (double)steps[i].stopped_ns * steps[i].count;
		iterations += steps[i].count;
	}
	return ns / time_quantile(outlook, iterations, 0.5) - 1;
}

size_t outlook_period(const struct outlook *outlook)
{
	return outlook->cycle.doubtful_ns > 0 ? 0 : outlook->cycle.period;
}
