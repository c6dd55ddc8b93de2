/* SPDX-License-Identifier: MIT */
/*
 * A marker must pass three tests, none of which is enough alone.
 *
 *   steady    Most intervals are within a factor of two of the median. A compiler's loop over its
 *             functions fails here. The test is loose on purpose: steps vary more than the cycles
 *             around them do.
 *   whole     Little of the work is in code that most intervals do not run. A loop over layers or
 *             k-points fails here, and so does a function that is entered twice a step, until it
 *             is tried with a stride of two.
 *   related   The samples fold sharply between the hits, or the marker's call holds most of them.
 *             A timer or a buffer flush fails here.
 */

#include "analysis/loop/marker/judge.h"
#include "analysis/loop/marker/fold.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <math.h>

/* Steps of 0.1 ms must pass, although the cost of a hit is only known roughly. */
#define PERIOD_MIN_NS (70 * NS_PER_US)

/* A cycle that is very fast, always in new data, or all of one texture is often a tile of a step.
 */
#define PIECE_PERIOD_NS (2 * NS_PER_MS)
#define PIECE_FRESH_DATA 0.8
#define PIECE_SHARPNESS 0.1
#define BLURRED_PIECES_MAX 3.5 /* with more, the slower cycle is that of an occasional chore */

/* With so many of the samples beside it, a breakpoint slows the thread by about the budget. */
#define CROWDING_HOT 0.015

#define STRIDE_MAX 16

/* The share of the log intervals' variance that a stride's repeating pattern must explain. */
#define STRIDE_EXPLAINED 0.9
#define STRIDE_EXPLAINED_UNEVEN 0.6 /* where the intervals of the pattern differ widely */

/* So many intervals are enough if they agree closely; else it takes more. */
#define INTERVALS_TIGHT 4
#define INTERVALS_LOOSE 8
#define TIGHT_FACTOR 1.4
#define USUAL_FACTOR 2.0
#define USUAL_SHARE_MIN 0.75
#define USUAL_TIME_MIN 0.5

/*
 * The main loop holds 85% of the recurring work. Work that the loop's own function calls now and
 * then, such as a neighbour rebuild, is part of that loop rather than of one around it, and may
 * take more.
 */
#define ASIDE_MAX 0.15
#define ASIDE_INSIDE_MAX 0.23
#define ASIDE_MARGIN 0.03

#define SAMPLES_MIN 40
#define SAMPLES_AMPLE 500
#define SAMPLES_AN_INTERVAL 2 /* with fewer, code that most intervals lack goes unnoticed */
#define SLICE_PERIODS 8       /* but for slices of so many intervals */
#define BURSTS_MIN 10
#define SHARPNESS_MIN 0.04
#define ENCLOSED_MIN 0.7

/* Doubts about what came only once end after so many times the span asked for. */
#define DOUBT_SPANS 5

/* One occurrence may show only half of its true share, so a second is awaited this long. */
#define RECURRENCE_SPANS 3

struct cycle {
	struct interval intervals[PROBE_LOG];
	size_t n;
	double median_ns;
	double longest_ns;
	uint64_t span_ns;   /* for how long it has been watched */
	double usual_share; /* of the intervals, those near the median */
	double usual_time;  /* their share of the time, but for the longest interval: a pause */
	double like_last;   /* the share of the intervals that are near the one before */
	bool tight;
	size_t n_bursts;
	size_t n_late_bursts; /* whose first hit kept us waiting */
};

static double interval_ns(const struct interval *interval)
{
	return (double)(interval->end_ns - interval->start_ns);
}

/* The first hit of the latest stretch without a break. */
static uint64_t unbroken_since(const struct probe *probe)
{
	uint64_t first = less_by(probe->n_hits, 1);

	while (first > probe_oldest(probe) && !probe_at(probe, first)->armed_ns)
		first--;
	return first;
}

static void cycle_collect(struct cycle *cycle, const struct probe *probe, unsigned stride,
                          uint64_t since_ns)
{
	uint64_t first = stride > 1 ? unbroken_since(probe) : probe_oldest(probe);

	cycle->n = 0;
	for (uint64_t i = first + stride; i < probe->n_hits; i += stride)
		if (!probe_at(probe, i)->armed_ns && probe_at(probe, i)->time_ns >= since_ns)
			cycle->intervals[cycle->n++] = (struct interval){
				.start_ns = probe_at(probe, i - stride)->time_ns,
				.end_ns = probe_at(probe, i)->time_ns,
			};
}

static bool is_near(double a_ns, double b_ns)
{
	return a_ns * USUAL_FACTOR >= b_ns && a_ns <= b_ns * USUAL_FACTOR;
}

static void cycle_time(struct cycle *cycle, const struct probe *probe)
{
	double lengths[PROBE_LOG], median, usual = 0, usual_ns = 0, total_ns = 0;

	cycle->like_last = 0;
	for (size_t i = 0; i < cycle->n; i++) {
		lengths[i] = interval_ns(&cycle->intervals[i]);
		cycle->like_last +=
			(i > 0 && is_near(lengths[i], lengths[i - 1])) / (double)cycle->n;
	}
	median = cycle->median_ns = stats_median(lengths, cycle->n);
	cycle->longest_ns = lengths[cycle->n - 1];
	cycle->span_ns = cycle->intervals[cycle->n - 1].end_ns -
	                 (probe_oldest(probe) > 0 ? probe->set_ns : cycle->intervals[0].start_ns);
	cycle->tight =
		lengths[0] * TIGHT_FACTOR > median && cycle->longest_ns < median * TIGHT_FACTOR;

	for (size_t i = 0; i < cycle->n; i++) {
		bool near = is_near(lengths[i], median);

		usual += near;
		usual_ns += near * lengths[i];
		total_ns += near || i + 1 < cycle->n ? lengths[i] : 0;
	}
	cycle->usual_share = usual / (double)cycle->n;
	cycle->usual_time = usual_ns / total_ns;

	/* A burst starts at an arbitrary time, so it finds the cycle running as often as it runs.
	 */
	cycle->n_bursts = cycle->n_late_bursts = 0;
	for (uint64_t i = probe_oldest(probe) + 1; i < probe->n_hits; i++) {
		const struct hit *hit = probe_at(probe, i);

		if (!hit->armed_ns)
			continue;
		cycle->n_bursts++;
		cycle->n_late_bursts +=
			less_by(hit->time_ns, hit->armed_ns) > 3 * median + NS_PER_MS;
	}
}

/* Of a repeating pattern's time, the share that its longer intervals take beyond a usual one. */
static double pattern_excess(const double *logs, size_t n, unsigned stride)
{
	double lengths[STRIDE_MAX], turns[4 * STRIDE_MAX], excess = 0, total = 0;

	for (unsigned place = 0; place < stride; place++) {
		size_t n_turns = 0;

		for (size_t i = place; i < n; i += stride)
			turns[n_turns++] = logs[i];
		lengths[place] = exp(stats_median(turns, n_turns));
	}
	stats_median(lengths, stride); /* for its sorting */
	FOREACH(length, lengths, stride) {
		excess += fmax(*length - lengths[(stride - 1) / 2], 0);
		total += *length;
	}
	return excess / total;
}

/*
 * The shortest stride after which the intervals repeat, or 1. Where the single hits would pass as
 * steps, only a pattern with more excess than the main loop may leave aside counts.
 */
static unsigned find_stride(const struct probe *probe, const struct verdict *single)
{
	uint64_t first = MAX(unbroken_since(probe), less_by(probe->n_hits, 8 * STRIDE_MAX));
	size_t n = less_by(probe->n_hits, first + 1);
	double logs[8 * STRIDE_MAX];
	struct moments all = { 0 };

	for (size_t i = 0; i < n; i++) {
		logs[i] = log((double)(probe_at(probe, first + i + 1)->time_ns -
		                       probe_at(probe, first + i)->time_ns));
		moments_add(&all, logs[i]);
	}
	for (unsigned stride = 2; stride <= STRIDE_MAX && INTERVALS_TIGHT * stride <= n; stride++) {
		double squares = 0, explained;

		for (size_t i = stride; i < n; i++)
			squares += pow(logs[i] - logs[i - stride], 2);
		explained = 1 - squares / (double)(2 * (n - stride)) / moments_variance(&all);
		if ((explained > STRIDE_EXPLAINED && single->finding != FINDING_LOOP) ||
		    (explained > STRIDE_EXPLAINED_UNEVEN &&
		     pattern_excess(logs, n, stride) > single->aside_max))
			return stride;
	}
	return 1;
}

/* Gives PENDING, HOT, IRREGULAR or INNER, or LOOP where the timing has nothing against it. */
static enum finding judge_timing(const struct cycle *cycle, double period_ns)
{
	double late_max = 1.5 + ASIDE_MAX * (double)cycle->n_bursts;

	if (cycle->n < (cycle->tight ? INTERVALS_TIGHT : INTERVALS_LOOSE))
		return FINDING_PENDING;
	if (period_ns < PERIOD_MIN_NS)
		return FINDING_HOT;
	if (cycle->usual_share < USUAL_SHARE_MIN)
		return FINDING_IRREGULAR;
	if (cycle->usual_time < USUAL_TIME_MIN || (double)cycle->n_late_bursts > late_max)
		return FINDING_INNER;
	return FINDING_LOOP;
}

static double aside_max(const struct fold *fold)
{
	return !fold->stacks || fold->aside_inside > 0.8 ? ASIDE_INSIDE_MAX : ASIDE_MAX;
}

static enum finding judge_fold(const struct cycle *cycle, const struct fold *fold,
                               const struct hearing *hearing)
{
	uint64_t span_ns = cycle->span_ns;
	bool doubt_over =
		span_ns > DOUBT_SPANS * hearing->span_ns && cycle->n >= 2 * INTERVALS_LOOSE;
	bool in_bursts = cycle->n_bursts > 2;
	bool sparse = fold->n_samples < SAMPLES_AN_INTERVAL * cycle->n &&
	              cycle->median_ns > (hearing->contested ? 1 : 2) * PIECE_PERIOD_NS;

	if (fold->n_samples < SAMPLES_MIN)
		return doubt_over && cycle->n > PROBE_LOG / 2 ? FINDING_UNRELATED : FINDING_PENDING;
	if (fold->aside_again > aside_max(fold) + (doubt_over ? 0 : ASIDE_MARGIN))
		return FINDING_INNER;
	if (fold->sharpness < SHARPNESS_MIN && fold->enclosed < ENCLOSED_MIN)
		return fold->n_samples >= SAMPLES_AMPLE || doubt_over ? FINDING_UNRELATED
		                                                      : FINDING_PENDING;
	if (span_ns < hearing->span_ns ||
	    (in_bursts && cycle->n_bursts < BURSTS_MIN && cycle->n < PROBE_LOG / 2) ||
	    (fold->aside > aside_max(fold) && !doubt_over))
		return FINDING_PENDING;
	if (fold->aside - fold->aside_again > aside_max(fold) / 2 &&
	    span_ns < RECURRENCE_SPANS * hearing->span_ns)
		return FINDING_PENDING;
	if (sparse && !doubt_over)
		return FINDING_PENDING;
	if (sparse && hearing->contested)
		return FINDING_UNRELATED;
	return FINDING_LOOP;
}

/* Measures the cycle of every stride-th hit, and judges its timing. */
static struct verdict measure(const struct probe *probe, const struct hearing *hearing,
                              unsigned stride, struct cycle *cycle, struct fold *fold)
{
	struct verdict verdict = { .stride = stride, .aside_max = ASIDE_INSIDE_MAX };

	*fold = (struct fold){ 0 };
	cycle_collect(cycle, probe, stride, hearing->since_ns);
	verdict.n_intervals = cycle->n;
	if (cycle->n == 0)
		return verdict;

	cycle_time(cycle, probe);
	verdict.period_ns = fmax(cycle->median_ns - stride * hearing->hit_ns, 1);
	verdict.longest_ns = cycle->longest_ns;
	verdict.finding = judge_timing(cycle, verdict.period_ns);
	if (code_trail_crowding(hearing->trail, probe->place.address) > CROWDING_HOT)
		verdict.finding = FINDING_HOT;
	if (verdict.finding == FINDING_PENDING || verdict.finding == FINDING_HOT)
		return verdict;

	/* Without memory for it the fold stays empty, which decides nothing. */
	(void)fold_measure(hearing->trail, &probe->place, cycle->intervals, cycle->n, fold);
	if (fold->n_samples < SAMPLES_AN_INTERVAL * cycle->n)
		(void)fold_slices(hearing->trail, &probe->place, cycle->intervals[0].start_ns,
		                  SLICE_PERIODS * cycle->median_ns, fold);
	verdict.enclosed = fold->enclosed;
	verdict.sharpness = fold->sharpness;
	verdict.aside = fold->aside;
	verdict.aside_max = aside_max(fold);
	verdict.piece = verdict.period_ns < PIECE_PERIOD_NS ||
	                fold->fresh_data > PIECE_FRESH_DATA || fold->sharpness < PIECE_SHARPNESS;
	verdict.confidence =
		cycle->usual_share * (1 - fold->aside / 2) * (1 - 0.5 / (double)cycle->n);
	return verdict;
}

static struct verdict judge_stride(const struct probe *probe, const struct hearing *hearing,
                                   unsigned stride)
{
	struct cycle cycle;
	struct fold fold;
	struct verdict verdict = measure(probe, hearing, stride, &cycle, &fold);

	if (verdict.finding == FINDING_LOOP)
		verdict.finding = judge_fold(&cycle, &fold, hearing);
	return verdict;
}

struct verdict judge_trial(const struct probe *probe, const struct hearing *hearing)
{
	struct verdict single = judge_stride(probe, hearing, 1), several;
	unsigned stride;

	if (single.finding == FINDING_PENDING)
		return single;

	stride = find_stride(probe, &single);
	if (stride == 1)
		return single;
	if (single.finding == FINDING_LOOP)
		single.finding = FINDING_INNER;

	several = judge_stride(probe, hearing, stride);
	several.inner_period_ns = single.finding == FINDING_INNER ? single.period_ns : 0;
	return several.finding == FINDING_LOOP || several.finding == FINDING_PENDING ? several
	                                                                             : single;
}

struct verdict judge_again(const struct probe *probe, const struct hearing *hearing,
                           unsigned stride)
{
	struct cycle cycle;
	struct fold fold;
	struct verdict verdict = measure(probe, hearing, stride, &cycle, &fold);

	/*
	 * Pauses and neighbours stretch intervals, and the pace may change for a while, so only the
	 * samples and gross disorder count.
	 */
	if (verdict.finding == FINDING_PENDING || verdict.finding == FINDING_HOT)
		return verdict;
	if (cycle.n >= 4 * INTERVALS_LOOSE &&
	    fmax(cycle.usual_share, cycle.like_last) < USUAL_SHARE_MIN / 2)
		verdict.finding = FINDING_IRREGULAR;
	else if (fold.n_samples >= SAMPLES_MIN &&
	         fold.aside_again > aside_max(&fold) + ASIDE_MARGIN)
		verdict.finding = FINDING_INNER;
	else if (stride > 1 && fold.n_samples >= SAMPLES_AMPLE && fold.sharpness < 0)
		verdict.finding = FINDING_UNRELATED;
	else
		verdict.finding = FINDING_LOOP;
	return verdict;
}

bool periods_agree(double a_ns, double b_ns)
{
	return a_ns < TIGHT_FACTOR * b_ns && b_ns < TIGHT_FACTOR * a_ns;
}

bool verdict_beats(const struct verdict *a, const struct verdict *b)
{
	if (periods_agree(a->period_ns, b->period_ns))
		return a->stride < b->stride;

	/*
	 * The faster is the step, unless it is a piece of the work that the slower one's call does,
	 * or the samples line up only once a few of its intervals are taken together.
	 */
	const struct verdict *faster = a->period_ns < b->period_ns ? a : b;
	const struct verdict *slower = faster == a ? b : a;
	bool blurred = faster->sharpness < SHARPNESS_MIN && slower->sharpness >= PIECE_SHARPNESS &&
	               slower->period_ns < BLURRED_PIECES_MAX * faster->period_ns;
	bool inner = faster->finding == FINDING_INNER || blurred ||
	             (faster->piece && slower->enclosed >= ENCLOSED_MIN / 2);

	return a == (inner ? slower : faster);
}
