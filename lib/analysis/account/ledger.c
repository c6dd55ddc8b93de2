/* SPDX-License-Identifier: MIT */
/*
 * Two things are known of a thread: its longer waits, each with its place in time, and now and then
 * its totals. What the totals hold beyond those waits (work, and short waits) is taken to be spread
 * evenly over the time between them. So the totals are kept against the thread's *active clock*,
 * which is the time less all placed waits so far.
 *
 * Blocked time is what the rest leaves of a span, so the parts always add up to it.
 */

#include "analysis/account/ledger.h"
#include "util/clock.h"

enum {
	WAITS_BLOCKED,
	WAITS_RUNQUEUE
};
enum {
	TOTALS_USER,
	TOTALS_SYSTEM,
	TOTALS_RUNQUEUE /* beyond the placed waits */
};
enum {
	SAMPLES_ALL,
	SAMPLES_SPIN
};

/* Totals older than this at the end of a span, and older than the span is long, are too stale. */
#define EXTRAPOLATION_MAX_NS NS_PER_S

/* The shares of the active time since the latest totals are taken from so much before them. */
#define RECENT_NS (20 * NS_PER_MS)

void ledger_done(struct ledger *ledger)
{
	series_done(&ledger->waits);
	series_done(&ledger->totals);
	series_done(&ledger->samples);
}

void ledger_sample(struct ledger *ledger, const struct sample *sample)
{
	struct point point = { sample->time_ns, { ledger->sampled_ns, ledger->spin_ns } };

	/* Most threads never spin, and need no history of it. */
	if (sample->spinning && ledger->samples.count == 0) {
		point.at_ns = less_by(sample->time_ns, sample->weight_ns);
		series_add(&ledger->samples, &point, ledger->limit);
	}
	ledger->sampled_ns += sample->weight_ns;
	ledger->spin_ns += sample->spinning ? sample->weight_ns : 0;
	point = (struct point){ sample->time_ns, { ledger->sampled_ns, ledger->spin_ns } };
	if (ledger->samples.count > 0)
		series_add(&ledger->samples, &point, ledger->limit);
}

void ledger_wait(struct ledger *ledger, uint64_t time_ns, const struct record_wait *wait)
{
	struct point point = series_last(&ledger->waits);
	uint64_t woken_ns = less_by(time_ns, wait->runqueue_ns);
	uint64_t start_ns = less_by(woken_ns, wait->blocked_ns);

	if (start_ns < point.at_ns)
		return;
	point.at_ns = start_ns;
	series_add(&ledger->waits, &point, ledger->limit);
	point.at_ns = woken_ns;
	point.values[WAITS_BLOCKED] += wait->blocked_ns;
	series_add(&ledger->waits, &point, ledger->limit);
	point.at_ns = time_ns;
	point.values[WAITS_RUNQUEUE] += wait->runqueue_ns;
	series_add(&ledger->waits, &point, ledger->limit);
}

static uint64_t active_ns(uint64_t time_ns, const struct point *waits)
{
	return less_by(time_ns, waits->values[WAITS_BLOCKED] + waits->values[WAITS_RUNQUEUE]);
}

void ledger_totals(struct ledger *ledger, uint64_t time_ns, const struct record_usage *usage)
{
	struct point waits = series_at(&ledger->waits, time_ns),
		     point = series_last(&ledger->totals);
	uint64_t placed_ns = waits.values[WAITS_RUNQUEUE];

	if (ledger->first_ns == 0) {
		ledger->first_ns = time_ns;
		ledger->latest = *usage;
		ledger->placed_ns = placed_ns;
	}
	ledger->run_ns += less_by(usage->user_ns + usage->system_ns,
	                          ledger->latest.user_ns + ledger->latest.system_ns);
	ledger->runqueue_ns += less_by(usage->runqueue_ns, ledger->latest.runqueue_ns);
	point.at_ns = active_ns(time_ns, &waits);
	point.values[TOTALS_USER] += less_by(usage->user_ns, ledger->latest.user_ns);
	point.values[TOTALS_SYSTEM] += less_by(usage->system_ns, ledger->latest.system_ns);
	point.values[TOTALS_RUNQUEUE] +=
		less_by(less_by(usage->runqueue_ns, ledger->latest.runqueue_ns),
	                less_by(placed_ns, ledger->placed_ns));
	series_add(&ledger->totals, &point, ledger->limit);
	if (ledger->gaps[0].end_ns == UINT64_MAX)
		ledger->gaps[0].end_ns = time_ns;
	ledger->latest_ns = time_ns;
	ledger->latest = *usage;
	ledger->placed_ns = placed_ns;
}

void ledger_gap(struct ledger *ledger)
{
	struct gap *gaps = ledger->gaps, oldest = gaps[LEDGER_GAPS - 1];

	if (gaps[0].end_ns == UINT64_MAX)
		return;
	memmove(gaps + 1, gaps, (LEDGER_GAPS - 1) * sizeof(*gaps));
	if (oldest.end_ns > 0)
		gaps[LEDGER_GAPS - 1].start_ns = oldest.start_ns;
	gaps[0] = (struct gap){ ledger->latest_ns, UINT64_MAX };
}

static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}

/* The totals' growth over a span of the active clock, whose ends may lie a little beyond them. */
static bool totals_between(const struct series *totals, uint64_t start_ns, uint64_t end_ns,
                           struct point *ret)
{
	uint64_t length_ns = less_by(end_ns, start_ns), latest_ns = series_last(totals).at_ns;
	struct point known = series_between(totals, start_ns, end_ns);
	uint64_t unknown_ns = less_by(length_ns, known.at_ns);
	struct point like = known;

	if (end_ns > latest_ns)
		like = series_between(totals, less_by(latest_ns, RECENT_NS), latest_ns);
	if (unknown_ns > 0 && like.at_ns == 0)
		return false;
	if (less_by(end_ns, latest_ns) > MAX(EXTRAPOLATION_MAX_NS, known.at_ns))
		return false;
	for (size_t i = 0; i < SERIES_VALUES; i++)
		known.values[i] += scale(like.values[i], unknown_ns, like.at_ns);
	*ret = known;
	return true;
}

static uint64_t spin_between(const struct series *samples, uint64_t start_ns, uint64_t end_ns,
                             uint64_t run_ns)
{
	uint64_t latest_ns = series_last(samples).at_ns;
	struct point span;

	if (start_ns >= latest_ns)
		start_ns = less_by(latest_ns, RECENT_NS);
	span = series_between(samples, start_ns, end_ns);
	if (samples->count > 0 && start_ns < samples->points[0].at_ns)
		return MIN(span.values[SAMPLES_SPIN], run_ns);
	return MIN(scale(run_ns, span.values[SAMPLES_SPIN], span.values[SAMPLES_ALL]), run_ns);
}

bool ledger_span(const struct ledger *ledger, uint64_t start_ns, uint64_t end_ns,
                 struct event_usage *usage)
{
	struct point before = series_at(&ledger->waits, start_ns);
	struct point after = series_at(&ledger->waits, end_ns);
	uint64_t from_ns = active_ns(start_ns, &before), to_ns = active_ns(end_ns, &after);
	uint64_t duration_ns = end_ns - start_ns, measured_ns, run_ns, runqueue_ns;
	struct point totals;

	FOREACH(gap, ledger->gaps, LEDGER_GAPS)
		if (gap->start_ns < end_ns && gap->end_ns > start_ns)
			return false;
	if (!totals_between(&ledger->totals, from_ns, to_ns, &totals))
		return false;
	measured_ns = totals.values[TOTALS_USER] + totals.values[TOTALS_SYSTEM];
	run_ns = MIN(measured_ns, MIN(less_by(to_ns, from_ns), duration_ns));
	runqueue_ns = less_by(after.values[WAITS_RUNQUEUE], before.values[WAITS_RUNQUEUE]) +
	              totals.values[TOTALS_RUNQUEUE];

	usage->system_ns = scale(run_ns, totals.values[TOTALS_SYSTEM], measured_ns);
	usage->user_ns = run_ns - usage->system_ns;
	usage->runqueue_ns = MIN(runqueue_ns, duration_ns - run_ns);
	usage->blocked_ns = duration_ns - run_ns - usage->runqueue_ns;
	usage->spin_ns = spin_between(&ledger->samples, start_ns, end_ns, run_ns);
	if (start_ns < ledger->waits.thinned_ns || from_ns < ledger->totals.thinned_ns)
		usage->accounting = ACCOUNTING_COARSE;
	return true;
}

struct event_thread ledger_summary(const struct ledger *ledger, uint64_t now_ns)
{
	struct event_thread thread = { .runqueue_ns = ledger->runqueue_ns };
	uint64_t run_ns = ledger->run_ns;

	/* A recording has samples and no totals. */
	if (ledger->first_ns == 0)
		run_ns = ledger->sampled_ns;
	else
		thread.blocked_ns = less_by(ledger->exit_ns ? ledger->exit_ns : now_ns,
		                            ledger->first_ns + run_ns + thread.runqueue_ns);
	thread.spin_ns = scale(run_ns, ledger->spin_ns, ledger->sampled_ns);
	thread.work_ns = run_ns - thread.spin_ns;
	return thread;
}
