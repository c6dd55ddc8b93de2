/* SPDX-License-Identifier: MIT */

/* The policy against a simulated program whose steps answer to advice by a known factor. */

#include "analysis/apply/apply.h"
#include "test.h"
#include "util/clock.h"
#include "util/rng.h"
#include <errno.h>

#define STEP_NS (60 * NS_PER_MS)
#define NOISE 0.05
#define TABLE (64 * GIB)

struct world {
	struct control control;
	struct event_sink sink;
	struct apply *apply;
	struct rng rng;
	struct event_region region;
	struct event_usage usage;
	double gain;
	double upset; /* the factor on steps without advice, once there has been some */
	double drift; /* of the step time, each step */
	int error;    /* what the kernel says */

	uint64_t index;
	uint64_t now_ns;
	bool advised[2]; /* this step, the next */
	struct advice_result queue[64];
	size_t queued;
	uint64_t bytes_asked;
	size_t count[ACTION_STATE_UNAVAILABLE + 1];
	struct event_action last[ACTION_STATE_UNAVAILABLE + 1];
};

static struct world world;

static int advise(struct control *control, const struct advice_request *request,
                  const struct fetch *fetch)
{
	uint64_t bytes = world.error ? 0 : request->end - request->start;

	world.queue[world.queued++] = (struct advice_result){ *request, bytes, world.error, 0 };
	world.bytes_asked += request->end - request->start;
	world.advised[1] = request->undo ? false : world.advised[1] || bytes > 0;
	return 0;
}

static void collect(void *context, struct event *event)
{
	world.count[event->action.state]++;
	world.last[event->action.state] = event->action;
}

static void begin(enum region_backing backing, double gain, uint64_t seed)
{
	apply_free(world.apply);
	world = (struct world){
		.control.advise = advise,
		.sink.emit = collect,
		.rng = { seed },
		.region = { 1, TABLE + 4096, TABLE + 64 * MIB, 0.9, .backing = backing,
		            .motion = REGION_MOTION_SLIDING },
		.gain = gain,
		.upset = 1,
	};
	world.apply = apply_new(&(struct job_options){ .prefetch = true, .hugepages = true },
	                        &world.control, 1, &world.sink);
}

static void end(void)
{
	apply_free(TAKE_PTR(world.apply));
}

static void run(size_t steps)
{
	for (; steps > 0; steps--, world.index++) {
		struct step step = { 1, world.index, 1, world.now_ns, .usage = &world.usage };
		double scale = exp(NOISE * rng_normal(&world.rng) + world.drift * world.index);

		apply_prediction(world.apply, &(struct event_prediction){ .index = world.index + 1,
		                                                          .valid_for = 1,
		                                                          .regions = &world.region,
		                                                          .n_regions = 1 });
		FOREACH(result, world.queue, world.queued)
			apply_result(world.apply, result);
		world.queued = 0;

		scale *= world.bytes_asked > 0 && !world.advised[0] ? world.upset : 1;
		step.end_ns = world.now_ns += STEP_NS * scale / (world.advised[0] ? world.gain : 1);
		apply_step(world.apply, &step);

		/* Huge pages stay; a prefetch serves one step. */
		world.advised[0] = world.advised[1];
		world.advised[1] &= world.region.backing != REGION_BACKING_FILE;
	}
}

static const enum region_backing backings[] = { REGION_BACKING_FILE, REGION_BACKING_HEAP };

START_TEST(keeps_what_helps_and_its_interval_holds_the_truth)
{
	size_t covered = 0;

	for (uint64_t seed = 0; seed < 200; seed++) {
		const struct event_action *measured = &world.last[ACTION_STATE_MEASURED];

		begin(backings[_i], 1.6, seed);
		run(60);
		ck_assert_uint_eq(world.count[ACTION_STATE_MEASURED], 1);
		ck_assert_uint_eq(world.count[ACTION_STATE_STOPPED], 0);
		ck_assert(world.advised[0]);
		covered += measured->speedup_low < 1.6 && 1.6 < measured->speedup_high;
	}
	ck_assert_uint_ge(covered, 170);
}

START_TEST(stops_what_does_not_help)
{
	size_t stopped = 0;

	for (uint64_t seed = 0; seed < 200; seed++) {
		uint64_t asked;

		begin(backings[_i], 1, seed);
		run(220);
		asked = world.bytes_asked;
		world.region.end += GIB;
		run(200);
		stopped += world.count[ACTION_STATE_STOPPED] == 1 && world.bytes_asked == asked;
	}
	ck_assert_uint_ge(stopped, 190);
}

START_TEST(a_program_that_speeds_up_gives_prefetch_no_credit)
{
	begin(REGION_BACKING_FILE, 0.8, 1);
	world.drift = -0.005;
	run(200);
	ck_assert_str_eq(world.last[ACTION_STATE_STOPPED].reason, "steps were slower with it");
}

START_TEST(harm_to_the_kernels_readahead_is_no_gain)
{
	begin(REGION_BACKING_FILE, 1, 1);
	world.upset = 1.8;
	run(300);
	ck_assert_uint_eq(world.count[ACTION_STATE_STOPPED], 1);
	ck_assert_double_lt(world.last[ACTION_STATE_MEASURED].speedup, 1.1);
}

START_TEST(never_fetches_a_whole_file)
{
	begin(REGION_BACKING_FILE, 2, 1);
	world.region.motion = REGION_MOTION_FIXED;
	run(100);
	ck_assert_uint_eq(world.bytes_asked, 0);
}

static void begin_demoting(double gain, struct event_range range)
{
	begin(REGION_BACKING_ANONYMOUS, gain, 1);
	end();
	world.apply =
		apply_new(&(struct job_options){ .demote = true }, &world.control, 1, &world.sink);
	run(20);
	range.start = TABLE;
	range.end = TABLE + 64 * MIB;
	range.backing = range.backing ?: REGION_BACKING_ANONYMOUS;
	apply_survey(world.apply, &(struct event_memory){ .regions = &range, .n_regions = 1 });
}

static const struct event_range cold = { .temperature = TEMPERATURE_COLD, .sure = 0.99 };

START_TEST(demotes_only_what_is_cold_and_anonymous)
{
	begin_demoting(1, (struct event_range){ .temperature = TEMPERATURE_HOT });
	ck_assert_uint_eq(world.bytes_asked, 0);
	begin_demoting(1, (struct event_range){ .temperature = TEMPERATURE_COLD,
	                                        .sure = 1,
	                                        .backing = REGION_BACKING_FILE });
	ck_assert_uint_eq(world.bytes_asked, 0);
	begin_demoting(1, cold);
	run(200);
	ck_assert_uint_eq(world.bytes_asked, 64 * MIB);
	ck_assert_uint_eq(world.count[ACTION_STATE_MEASURED], 1);
}

START_TEST(demoting_claims_no_gain)
{
	begin_demoting(1.5, cold);
	run(200);
	ck_assert_double_eq(world.last[ACTION_STATE_MEASURED].speedup, 1);
	ck_assert_double_eq(world.last[ACTION_STATE_MEASURED].speedup_high, 1);
}

START_TEST(brings_all_back_if_it_hurts_and_only_then)
{
	begin_demoting(0.7, cold);
	run(100);
	ck_assert_uint_eq(world.count[ACTION_STATE_STOPPED], 0);
	world.usage.major_faults = 5;
	run(100);
	ck_assert_uint_eq(world.count[ACTION_STATE_STOPPED], 1);
	ck_assert(world.last[ACTION_STATE_APPLIED].undo && !world.advised[0]);
}

START_TEST(periodic_memory_is_back_before_its_step)
{
	size_t away = 0;

	begin_demoting(1, (struct event_range){ .temperature = TEMPERATURE_PERIODIC,
	                                        .sure = NAN,
	                                        .period = 200,
	                                        .next_index = 199 });
	while (world.index < 1000) {
		ck_assert(world.index % 200 != 199 || !world.advised[0]);
		away += world.advised[0];
		run(1);
	}
	ck_assert_uint_gt(away, 800);
}

START_TEST(tries_prefetch_again_much_later)
{
	begin(REGION_BACKING_FILE, 1, 1);
	run(1000);
	ck_assert_uint_eq(apply_lead_steps(world.apply), 0);
	world.gain = 2;
	run(4000);
	ck_assert_uint_ge(apply_lead_steps(world.apply) * STEP_NS / 2, 150 * NS_PER_MS);
	ck_assert_double_eq_tol(world.last[ACTION_STATE_MEASURED].speedup, 2, 0.25);
}

START_TEST(asks_for_each_whole_huge_page_once)
{
	begin(REGION_BACKING_ANONYMOUS, 2, 1);
	run(50);
	ck_assert_uint_eq(world.bytes_asked, 62 * MIB);
	world.region.start -= 8 * MIB;
	world.region.end += 9 * MIB;
	run(50);
	ck_assert_uint_eq(world.bytes_asked, 78 * MIB);
}

START_TEST(waits_out_memory_pressure)
{
	begin(REGION_BACKING_ANONYMOUS, 2, 1);
	world.error = -EBUSY;
	run(200);
	ck_assert_uint_le(world.count[ACTION_STATE_SKIPPED], 4);
	ck_assert_ptr_nonnull(strstr(world.last[ACTION_STATE_SKIPPED].reason, "short of memory"));
	world.error = 0;
	run(100);
	ck_assert_double_gt(world.last[ACTION_STATE_MEASURED].speedup_low, 1.5);
}

START_TEST(prefetches_anonymous_memory_only_after_major_faults)
{
	begin(REGION_BACKING_ANONYMOUS, 1, 1);
	world.region.share = 0.001;
	run(50);
	ck_assert_uint_eq(world.bytes_asked, 0);
	world.usage.major_faults = 3;
	run(2);
	ck_assert_int_eq(world.last[ACTION_STATE_APPLIED].action, ACTION_KIND_PREFETCH);
}

START_TEST(says_once_that_the_capability_is_missing)
{
	begin(REGION_BACKING_HEAP, 2, 1);
	world.error = -EPERM;
	run(100);
	ck_assert_uint_eq(world.count[ACTION_STATE_UNAVAILABLE], 2);
	ck_assert_ptr_nonnull(strstr(world.last[ACTION_STATE_UNAVAILABLE].reason, "CAP_SYS_NICE"));
	ck_assert_uint_eq(world.bytes_asked, 0);
}

START_TEST(does_nothing_unless_asked)
{
	begin(REGION_BACKING_FILE, 2, 1);
	end();
	world.apply = apply_new(&(struct job_options){ 0 }, &world.control, 1, &world.sink);
	run(100);
	ck_assert_uint_eq(world.bytes_asked, 0);
	ck_assert_uint_eq(apply_lead_steps(world.apply), 0);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, end);
	tcase_add_loop_test(tests, keeps_what_helps_and_its_interval_holds_the_truth, 0, 2);
	tcase_add_loop_test(tests, stops_what_does_not_help, 0, 2);
	tcase_add_test(tests, a_program_that_speeds_up_gives_prefetch_no_credit);
	tcase_add_test(tests, harm_to_the_kernels_readahead_is_no_gain);
	tcase_add_test(tests, never_fetches_a_whole_file);
	tcase_add_test(tests, demotes_only_what_is_cold_and_anonymous);
	tcase_add_test(tests, demoting_claims_no_gain);
	tcase_add_test(tests, brings_all_back_if_it_hurts_and_only_then);
	tcase_add_test(tests, periodic_memory_is_back_before_its_step);
	tcase_add_test(tests, tries_prefetch_again_much_later);
	tcase_add_test(tests, asks_for_each_whole_huge_page_once);
	tcase_add_test(tests, waits_out_memory_pressure);
	tcase_add_test(tests, prefetches_anonymous_memory_only_after_major_faults);
	tcase_add_test(tests, says_once_that_the_capability_is_missing);
	tcase_add_test(tests, does_nothing_unless_asked);
}
