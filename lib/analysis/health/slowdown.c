/* SPDX-License-Identifier: MIT */

/*
 * Steps are taken in blocks, and a block's pace is its median step, which single slow steps do not
 * move. The usual pace is the median of the loop's first blocks. It then stays, so that a slow
 * creep is told as well.
 */

#include "analysis/health/slowdown.h"
#include "stats/stats.h"
#include "util/clock.h"
#include <math.h>

#define BLOCK_NS NS_PER_S
#define BLOCK_STEPS_MIN 5
#define BLOCK_STEPS_KEPT 256

#define USUAL_BLOCKS_MIN 3
#define USUAL_BLOCKS_MAX 32

/* A block is slow beyond both this share and so many median deviations of the usual blocks. */
#define EXCESS_MIN 0.3
#define EXCESS_DEVIATIONS 5

/* So many blocks in a row begin a slowdown, or end it by being under half the excess. */
#define STREAK 3

struct slowdown {
	struct event_sink sink;
	struct event_slowdown event;
	unsigned streak;

	double steps_ns[BLOCK_STEPS_KEPT];
	size_t n_steps;
	uint64_t block_ns;

	double usual_ns[USUAL_BLOCKS_MAX];
	size_t n_usual;
};

struct slowdown *slowdown_new(const struct event_sink *sink)
{
	struct slowdown *slowdown = calloc(1, sizeof(*slowdown));

	if (slowdown)
		slowdown->sink = *sink;
	return slowdown;
}

void slowdown_free(struct slowdown *slowdown)
{
	free(slowdown);
}

static void slowdown_emit(struct slowdown *slowdown, enum alert_state state)
{
	slowdown->event.state = state;
	slowdown->streak = 0;
	event_emit(&slowdown->sink,
	           &(struct event){ .type = EVENT_SLOWDOWN, .slowdown = slowdown->event });
}

/* The excess over the usual pace that counts as slow. Sets the event's usual_ns. */
static double slowdown_excess_ns(struct slowdown *slowdown)
{
	double deviations_ns[USUAL_BLOCKS_MAX], usual_ns, deviation_ns;

	if (slowdown->n_usual < USUAL_BLOCKS_MIN)
		return INFINITY;

	usual_ns = stats_median(slowdown->usual_ns, slowdown->n_usual);
	for (size_t i = 0; i < slowdown->n_usual; i++)
		deviations_ns[i] = fabs(slowdown->usual_ns[i] - usual_ns);
	deviation_ns = stats_median(deviations_ns, slowdown->n_usual);

	slowdown->event.usual_ns = usual_ns;
	return MAX(EXCESS_MIN * usual_ns, EXCESS_DEVIATIONS * deviation_ns);
}

static void slowdown_block(struct slowdown *slowdown, const struct step *step, double pace_ns)
{
	double limit_ns = slowdown_excess_ns(slowdown);
	double excess_ns = pace_ns - slowdown->event.usual_ns;
	bool began = slowdown->event.state == ALERT_BEGAN;
	bool slow = excess_ns > (began ? limit_ns / 2 : limit_ns);

	slowdown->event.loop = step->loop;
	slowdown->event.index = step->index;
	slowdown->event.duration_ns = pace_ns;
	if (!slow && slowdown->n_usual < USUAL_BLOCKS_MAX)
		slowdown->usual_ns[slowdown->n_usual++] = pace_ns;

	slowdown->streak = slow == began ? 0 : slowdown->streak + 1;
	if (slowdown->streak == STREAK)
		slowdown_emit(slowdown, began ? ALERT_ENDED : ALERT_BEGAN);
}

void slowdown_step(struct slowdown *slowdown, const struct step *step)
{
	uint64_t span_ns = step->end_ns - step->start_ns;

	if (step->index == 0) {
		if (slowdown->event.state == ALERT_BEGAN)
			slowdown_emit(slowdown, ALERT_ENDED);
		*slowdown = (struct slowdown){ .sink = slowdown->sink };
	}

	slowdown->steps_ns[slowdown->n_steps++ % BLOCK_STEPS_KEPT] = (double)span_ns / step->count;
	slowdown->block_ns += span_ns;
	if (slowdown->block_ns < BLOCK_NS || slowdown->n_steps < BLOCK_STEPS_MIN)
		return;

	slowdown_block(slowdown, step,
	               stats_median(slowdown->steps_ns, MIN(slowdown->n_steps, BLOCK_STEPS_KEPT)));
	slowdown->n_steps = 0;
	slowdown->block_ns = 0;
}
