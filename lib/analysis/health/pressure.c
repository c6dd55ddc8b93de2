/* SPDX-License-Identifier: MIT */

/*
 * Steps are summed into windows, and each window is held against the median of the latest calm
 * ones. A neighbour shows in one of two ways:
 *
 *   core   the leading thread spends more of its time on a run queue. The kernel measures that.
 *   cache  the same phases need more time on the core. Counters can confirm it: instructions per
 *          cycle fall. Without them the program may just have more to do, so it is suspected.
 *
 * A state changes only after several windows in a row, and a window that looks slow never enters
 * the baseline. So the baseline follows a gradual drift, and holds still under a sudden change.
 */

#include "analysis/health/pressure.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <math.h>

#define WINDOW_NS (500 * NS_PER_MS)
#define WINDOW_STEPS 3
#define BASELINE_WINDOWS 16
#define KNOWN_PHASES 64

/* Of a window's time, in phases that the baseline lacks. Beyond it the program does other work. */
#define NOVEL_SHARE_MAX 0.1

/* The median distance from the median, times this, estimates a normal deviation. */
#define MAD_TO_DEVIATION 1.4826

/* A rise must stand out by so many of the baseline's own deviations. */
#define DEVIATIONS 4

enum quantity {
	WAIT,   /* log of the time of a step over its time off the run queue */
	WORK,   /* log of the user time of a step, without spinning */
	CYCLES, /* log of cycles per instruction, or NaN */
	QUANTITIES,
};

struct rule {
	double ratio;     /* the least that counts */
	unsigned windows; /* in a row */
	size_t baseline;  /* calm windows needed */
};

static const struct rule core_rule = { 1.2, 2, 1 };
static const struct rule counted_cache_rule = { 1.15, 2, 3 };

/* On a shared virtual machine, time on a core wanders by a fifth for seconds on end. */
static const struct rule suspected_cache_rule = { 1.3, 4, 4 };

struct window {
	uint64_t steps;
	double duration_ns;
	double runqueue_ns;
	double work_ns;
	double counted_ns; /* the duration of the steps that had counters */
	double ipc_ns;     /* and its sum weighted by their instructions per cycle */
	double novel_ns;
};

struct alarm {
	bool raised;
	bool measured;
	unsigned streak; /* windows in a row that speak against `raised` */
};

struct pressure {
	struct event_sink sink;
	uint64_t loop;
	uint64_t next_index;
	struct window window;
	double calm[QUANTITIES][BASELINE_WINDOWS];
	size_t n_calm; /* ever; the arrays are rings */
	uint64_t phases[KNOWN_PHASES];
	size_t n_phases;
	unsigned novel_streak;
	struct alarm alarms[PRESSURE_CACHE + 1];
};

/* A window against the baseline, as logarithms. */
struct rise {
	double size;
	double noise; /* what the baseline's own scatter explains */
};

struct pressure *pressure_new(const struct event_sink *sink)
{
	struct pressure *pressure = calloc(1, sizeof(*pressure));

	if (pressure)
		pressure->sink = *sink;
	return pressure;
}

void pressure_free(struct pressure *pressure)
{
	free(pressure);
}

static void toggle(struct pressure *pressure, enum pressure_resource resource, double ratio)
{
	struct alarm *alarm = &pressure->alarms[resource];
	struct event event = {
		.type = EVENT_PRESSURE,
		.pressure = {
			.state = alarm->raised ? ALERT_ENDED : ALERT_BEGAN,
			.resource = resource,
			.measured = alarm->measured,
			.loop = pressure->loop,
			.index = pressure->next_index - 1,
			.ratio = ratio,
		},
	};

	alarm->raised = !alarm->raised;
	alarm->streak = 0;
	event_emit(&pressure->sink, &event);
}

void pressure_reset(struct pressure *pressure)
{
	for (enum pressure_resource resource = PRESSURE_CORE; resource <= PRESSURE_CACHE;
	     resource++)
		if (pressure->alarms[resource].raised)
			toggle(pressure, resource, NAN);
	*pressure = (struct pressure){ .sink = pressure->sink };
}

/* NaN where the quantity is missing now, or has no baseline. */
static struct rise rise_of(const struct pressure *pressure, enum quantity quantity, double now)
{
	double values[BASELINE_WINDOWS], median;
	size_t n = 0;

	FOREACH(value, pressure->calm[quantity], MIN(pressure->n_calm, BASELINE_WINDOWS))
		if (!isnan(*value))
			values[n++] = *value;
	median = stats_median(values, n);
	FOREACH(value, values, n)
		*value = fabs(*value - median);
	return (struct rise){ now - median,
		              DEVIATIONS * MAD_TO_DEVIATION * stats_median(values, n) };
}

/* A raised alarm holds down to half of the rise that raised it. */
static bool exceeds(struct rise rise, const struct rule *rule, const struct alarm *alarm)
{
	return rise.size > MAX(log(rule->ratio), rise.noise) * (alarm->raised ? 0.5 : 1);
}

static void vote(struct pressure *pressure, enum pressure_resource resource,
                 const struct rule *rule, bool slow, double size)
{
	struct alarm *alarm = &pressure->alarms[resource];

	alarm->streak = slow == alarm->raised ? 0 : alarm->streak + 1;
	if (!alarm->raised)
		alarm->measured = rule != &suspected_cache_rule;
	if (alarm->streak >= rule->windows)
		toggle(pressure, resource, exp(size));
}

/* The judges return whether the window is slow. */
static bool judge_core(struct pressure *pressure, const double now[QUANTITIES])
{
	struct rise wait = rise_of(pressure, WAIT, now[WAIT]);
	bool slow;

	/* Waiting is measured, not inferred, so an unsteady baseline casts no doubt on it. */
	wait.noise = 0;
	slow = pressure->n_calm >= core_rule.baseline &&
	       exceeds(wait, &core_rule, &pressure->alarms[PRESSURE_CORE]);
	vote(pressure, PRESSURE_CORE, &core_rule, slow, wait.size);
	return slow;
}

static bool judge_cache(struct pressure *pressure, const double now[QUANTITIES], bool same_phases)
{
	const struct alarm *alarm = &pressure->alarms[PRESSURE_CACHE];
	struct rise work = rise_of(pressure, WORK, now[WORK]);
	struct rise cycles = rise_of(pressure, CYCLES, now[CYCLES]);
	bool counted = !isnan(cycles.size);
	const struct rule *rule = counted ? &counted_cache_rule : &suspected_cache_rule;
	bool slow = same_phases && pressure->n_calm >= rule->baseline &&
	            exceeds(work, rule, alarm) && (!counted || exceeds(cycles, rule, alarm));

	vote(pressure, PRESSURE_CACHE, rule, slow, work.size);
	return slow;
}

static void close_window(struct pressure *pressure)
{
	const struct window *window = &pressure->window;
	double off_queue_ns = MAX(window->duration_ns - window->runqueue_ns, 1);
	const double now[QUANTITIES] = {
		[WAIT] = log(window->duration_ns / off_queue_ns),
		/* In a program that mostly sleeps, the time on a core explains no slow step. */
		[WORK] = log(MAX(window->work_ns, off_queue_ns / 4) / window->steps),
		[CYCLES] = window->ipc_ns > 0 ? log(window->counted_ns / window->ipc_ns) : NAN,
	};
	bool same_phases = pressure->n_calm < counted_cache_rule.baseline ||
	                   window->novel_ns <= NOVEL_SHARE_MAX * window->duration_ns;
	bool slow = judge_core(pressure, now);

	/* Whoever shares a core also evicts its caches. That is one cause, and gets one event. */
	if (!slow || pressure->alarms[PRESSURE_CACHE].raised)
		slow |= judge_cache(pressure, now, same_phases);

	pressure->novel_streak = same_phases || slow ? 0 : pressure->novel_streak + 1;
	if (pressure->novel_streak > suspected_cache_rule.windows) {
		pressure_reset(pressure);
	} else if (!slow && same_phases) {
		for (size_t i = 0; i < QUANTITIES; i++)
			pressure->calm[i][pressure->n_calm % BASELINE_WINDOWS] = now[i];
		pressure->n_calm++;
	}
	pressure->window = (struct window){ 0 };
}

/* The phases of the first calm windows are those that the baseline speaks for. */
static bool knows_phase(struct pressure *pressure, uint64_t phase)
{
	FOREACH(known, pressure->phases, pressure->n_phases)
		if (*known == phase)
			return true;
	if (pressure->n_calm >= suspected_cache_rule.baseline || pressure->n_phases == KNOWN_PHASES)
		return false;
	pressure->phases[pressure->n_phases++] = phase;
	return true;
}

void pressure_step(struct pressure *pressure, const struct step *step,
                   const struct event_phase_time *phases, size_t n_phases,
                   const struct event_counters *counters)
{
	const struct event_usage *usage = step->usage;
	struct window *window = &pressure->window;
	double duration_ns = less_by(step->end_ns, step->start_ns);

	if (step->index < pressure->next_index)
		pressure_reset(pressure);
	pressure->loop = step->loop;
	pressure->next_index = step->index + step->count;
	if (!usage || usage->accounting < ACCOUNTING_COARSE)
		return;

	window->steps += step->count;
	window->duration_ns += duration_ns;
	window->runqueue_ns += usage->runqueue_ns;
	window->work_ns += less_by(usage->user_ns, usage->spin_ns);
	if (counters && counters->ipc > 0) {
		window->counted_ns += duration_ns;
		window->ipc_ns += duration_ns * counters->ipc;
	}
	FOREACH(part, phases, n_phases)
		if (!knows_phase(pressure, part->phase))
			window->novel_ns += part->duration_ns;

	if (window->duration_ns >= WINDOW_NS && window->steps >= WINDOW_STEPS)
		close_window(pressure);
}
