/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "analysis/work/messages.h"
#include "analysis/work/work.h"
#include "util/clock.h"

#define STEP_NS (10 * NS_PER_MS)

static bool is_armed;
static uint64_t now_ns;

static int set(struct control *control, const struct marker_request *request)
{
	is_armed = true;
	return 0;
}

static void clear(struct control *control, uint64_t id)
{
	is_armed = false;
}

/* Returns whether it then counts. */
static bool take_turn(struct work *work, uint64_t loop, unsigned steps)
{
	struct line line = { .told.loop = loop, .period_ns = STEP_NS };

	for (unsigned i = 0; i < steps; i++, now_ns += STEP_NS)
		work_step(work, &(struct step){ .loop = loop,
		                                .index = 1 + i,
		                                .count = 1,
		                                .start_ns = now_ns,
		                                .end_ns = now_ns + STEP_NS,
		                                .takes_turns = true });
	work_count_calls(work, 0x1000);
	work_tick(work, &line, now_ns, &(struct marker_budget){ .share = 0.01 });
	return is_armed;
}

START_TEST(of_loops_in_turn_one_is_counted_until_it_stays_away)
{
	struct control control = { .marker_set = set, .marker_clear = clear };
	struct loop_job job = { .control = &control };
	struct work *work = work_new(&job, NULL, 1, false, false, &(struct event_sink){ 0 });

	ck_assert(take_turn(work, 1, 100));
	ck_assert(!take_turn(work, 2, 100));
	ck_assert(take_turn(work, 1, 100));
	ck_assert(!take_turn(work, 2, 100));
	ck_assert(take_turn(work, 2, 2000));
	work_free(work);
}

enum {
	RARE,
	FREQUENT
};

static bool gauge_mpi(struct image *image, struct mpi_library *ret)
{
	*ret = (struct mpi_library){ .functions = { { "MPI_Sendrecv", RARE, .imported = true },
		                                    { "MPI_Send", FREQUENT, .imported = true } },
		                     .n_functions = 2 };
	return true;
}

/* The function is called in every fifth step, and so many times in each beside that. */
static void give_turn(struct messages *messages, uint64_t function, size_t n_steps, unsigned calls)
{
	struct stint_hit hits[32] = { 0 };
	struct stint stint = { .hits = hits, .n_steps = n_steps, .count = n_steps };

	ck_assert(messages_next(messages, 0, &stint.errand));
	ck_assert_uint_eq(stint.errand.address, function);
	for (size_t i = 0; i < n_steps; i++) {
		stint.steps[i] = (struct stint_step){ calls + (i % 5 == 4), 1 };
		stint.n_hits += stint.steps[i].n_hits;
	}
	messages_take(messages, &stint);
}

START_TEST(a_silence_of_less_than_a_cycle_is_no_count)
{
	struct messages *messages = messages_new(&(struct image){ .gauge_mpi = gauge_mpi });
	struct errand errand;

	give_turn(messages, RARE, 3, 0);
	give_turn(messages, FREQUENT, 10, 1);
	give_turn(messages, RARE, 10, 0);
	ck_assert(!messages_next(messages, 0, &errand));
	messages_free(messages);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_silence_of_less_than_a_cycle_is_no_count);
	tcase_add_test(tests, of_loops_in_turn_one_is_counted_until_it_stays_away);
}
