/* SPDX-License-Identifier: MIT */

/*
 * Rounds are alike if most of their lengths lie within a certain factor of each other, or if most
 * differ little from the one before, or if the thread's own work in them is alike, however long it
 * waits for its data. The rest may be anything: rebuilds, output, a warm-up.
 *
 * Rounds that run the same code over and over may differ tenfold, as when a solver needs more
 * sweeps. A compiler's or a parser's keep straying into new code, and they are alike by nothing but
 * their lengths. So the width that is allowed shrinks with the share of samples in new code.
 *
 * Few rounds can look alike by chance. So they are held against the borderline loop, which has just
 * the share ALIKE_SHARE within the width W on a log scale. That loop puts a round into a window of
 * width w with a probability of about q = ALIKE_SHARE * w / W, and m of n there with one of at most
 * exp(-n * D(m/n || q)), by Chernoff's bound. One round is spent on placing the window. Steady
 * rounds thus convince after three, and those that vary tenfold after about fifteen.
 */

#include "analysis/loop/judge.h"
#include "stats/stats.h"
#include <math.h>

#define ALIKE_SHARE 0.8
#define ALIKE_FACTOR 16.0 /* tenfold, and the noise of a busy machine */
#define GRADUAL_FACTOR 3.0

#define SEASON_NS (400 * NS_PER_MS)
#define BLURRED_NOVELTY_MAX 0.3

/* The window that speaks most for alike values, or against them if its support is negative. */
struct cluster {
	double support;
	double low;
};

/*
 * Sorts the values. They are among `n` in all, and the others lie in no window. New code asks more
 * of those that are to pass, and makes none fail.
 */
static struct cluster find_cluster(double *values, size_t n_values, size_t n, double width_max,
                                   double novelty)
{
	double allowed = fmax(width_max * (1 - novelty), 2 * LENGTH_NOISE);
	struct cluster best = { 0 };
	size_t most = 0;

	stats_sort(values, n_values);
	for (size_t low = 0, end = 0; low < n_values; low++) {
		while (end < n_values && values[end] - values[low] <= width_max)
			end++;
		if (end - low > most) {
			most = end - low;
			best.low = values[low];
		}
	}
	for (size_t m = (size_t)ceil(ALIKE_SHARE * (double)n); m > 0 && m <= most; m++) {
		double width = width_max, q;

		for (size_t low = 0; low + m <= n_values; low++)
			width = MIN(width, values[low + m - 1] - values[low]);
		if (width > allowed)
			break;
		q = ALIKE_SHARE * fmax(width, LENGTH_NOISE) / allowed;
		best.support = fmax(best.support,
		                    (double)(n - 1) * stats_divergence((double)m / (double)n, q));
	}
	if ((double)most < ALIKE_SHARE * (double)n)
		best.support = -(double)n * stats_divergence((double)most / (double)n, ALIKE_SHARE);
	return best;
}

static double log_of(double length_ns)
{
	return log(fmax(length_ns, ROUND_MIN_NS / ALIKE_FACTOR));
}

static double log_length(const struct round *round)
{
	return log_of(round->length_ns);
}

static struct cluster cluster_lengths(const struct evidence *evidence, bool busy)
{
	double values[EVIDENCE_ROUNDS];
	size_t n = 0;

	FOREACH(round, evidence->rounds, evidence->n_rounds)
		if (!round->novel && (!busy || round->busy_ns >= ROUND_MIN_NS))
			values[n++] = log_of(busy ? round->busy_ns : round->length_ns);
	return find_cluster(values, n, evidence->n_rounds, log(ALIKE_FACTOR), evidence->novelty);
}

static double gradual_support(const struct evidence *evidence)
{
	double values[EVIDENCE_ROUNDS];
	size_t n = 0;

	FOREACH(round, evidence->rounds + 1, evidence->n_rounds - 1) {
		double change = log_length(round) - log_length(round - 1);

		if (!round->novel && fabs(change) <= log(GRADUAL_FACTOR))
			values[n++] = change;
	}
	return find_cluster(values, n, evidence->n_rounds - 1, log(GRADUAL_FACTOR),
	                    evidence->novelty)
	        .support;
}

static bool is_hot(const struct evidence *evidence)
{
	size_t n_short = 0;

	FOREACH(round, evidence->rounds, evidence->n_rounds)
		n_short += round->length_ns < ROUND_MIN_NS;
	return 2 * n_short > evidence->n_rounds && (double)n_short >= SUPPORT_NEEDED;
}

/* Short rounds that share a reading are alike by construction, so their code has to be familiar. */
static bool is_full(const struct evidence *evidence)
{
	return evidence->n_rounds == EVIDENCE_ROUNDS &&
	       (!evidence->estimated || evidence->novelty < BLURRED_NOVELTY_MAX);
}

/* The longest round is left out of the share: it may be a warm-up that never comes again. */
static void measure(const struct evidence *evidence, double low, bool busy, struct verdict *verdict)
{
	double all_ns = 0, alike_ns = 0, n_alike = 0;

	FOREACH(round, evidence->rounds, evidence->n_rounds) {
		double offset = log_of(busy ? round->busy_ns : round->length_ns) - low;

		all_ns += round->length_ns;
		verdict->longest_ns = fmax(verdict->longest_ns, round->length_ns);
		if (offset >= 0 && offset <= log(ALIKE_FACTOR)) {
			alike_ns += round->length_ns;
			n_alike++;
		}
	}

	verdict->mean_ns = n_alike > 0 ? alike_ns / n_alike : 0;
	verdict->share = alike_ns / fmax(all_ns - verdict->longest_ns, alike_ns + 1);
	verdict->seasoned = alike_ns >= SEASON_NS || is_full(evidence);
	verdict->outgrown =
		evidence->open_ns > all_ns &&
		evidence->open_ns > OUTGROWN_FACTOR * fmax(verdict->longest_ns, evidence->first_ns);
}

/* Each failed trial asks for more support, since each is another chance to pass by luck. */
struct verdict judge(const struct evidence *evidence)
{
	struct verdict verdict = { .n_rounds = evidence->n_rounds,
		                   .open_ns = evidence->open_ns,
		                   .silent_ns = fmax(evidence->open_ns, evidence->first_ns) };
	double needed = SUPPORT_NEEDED + log1p(evidence->attempts), support;
	struct cluster by_length, by_work = { .support = -INFINITY };

	if (!evidence->ticked) {
		verdict.kind = VERDICT_SILENT;
		return verdict;
	}

	by_length = cluster_lengths(evidence, false);
	support = by_length.support;
	if (support < 2 * needed && evidence->n_rounds > 1) {
		by_work = cluster_lengths(evidence, true);
		support = fmax(support, fmax(by_work.support, gradual_support(evidence)));
	}
	if (by_work.support > by_length.support)
		measure(evidence, by_work.low, true, &verdict);
	else
		measure(evidence, by_length.low, false, &verdict);
	verdict.certainty = support > 0 && !is_hot(evidence) ? -expm1(-support) : 0;

	if (is_hot(evidence))
		verdict.kind = VERDICT_HOT;
	else if (support >= needed)
		verdict.kind = VERDICT_STEPS;
	else if (support <= -SUPPORT_NEEDED)
		verdict.kind = VERDICT_UNLIKE;
	else
		verdict.kind = VERDICT_PENDING;
	return verdict;
}
