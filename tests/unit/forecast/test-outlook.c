/* SPDX-License-Identifier: MIT */
#include "insight/forecast/outlook.h"
#include "stats/stats.h"
#include "test.h"
#include "util/rng.h"

#define STEPS 800
#define SEEN 200
#define RUNS 60

struct scenario {
	const char *name;
	double noise;
	double correlation; /* of one step's noise with the next */
	double warmup;      /* the first step's extra share, which fades over 25 steps */
	double drift;       /* over the whole run */
	unsigned period;    /* of steps that take five times as long */
	double error_max;   /* median */
	double width_max;   /* median, of the interval */
};

static const struct scenario scenarios[] = {
	{ "steady", .noise = 0.05, .error_max = 0.01, .width_max = 0.17 },
	{ "periodic", .noise = 0.05, .period = 30, .error_max = 0.01, .width_max = 0.17 },
	{ "warming", .noise = 0.05, .warmup = 1, .error_max = 0.015, .width_max = 0.25 },
	{ "drifting", .noise = 0.03, .drift = 0.6, .error_max = 0.03, .width_max = 0.4 },
	{ "correlated", .noise = 0.1, .correlation = 0.95, .error_max = 0.05, .width_max = 0.4 },
	{ "all", .noise = 0.05, .correlation = 0.8, .warmup = 0.5, .period = 20, .error_max = 0.025,
	  .width_max = 0.25 },
};

static void simulate(const struct scenario *scenario, uint64_t seed, struct run_step *steps)
{
	struct rng rng = { seed };
	double noise = rng_normal(&rng), keep = scenario->correlation;
	uint64_t now_ns = 0;

	for (unsigned i = 0; i < STEPS; i++) {
		double factor =
			1 + scenario->warmup * exp(-(double)i / 25) + scenario->drift * i / STEPS;

		noise = keep * noise + sqrt(1 - keep * keep) * rng_normal(&rng);
		factor += scenario->period && i % scenario->period == 7 ? 4 : 0;
		steps[i] = (struct run_step){ .index = i, .count = 1, .start_ns = now_ns };
		steps[i].end_ns = now_ns += (uint64_t)(1e7 * factor * exp(scenario->noise * noise));
	}
}

START_TEST(a_quarter_foretells_the_rest)
{
	const struct scenario *scenario = &scenarios[_i];
	double errors[RUNS], widths[RUNS], error, width;
	struct run_step steps[STEPS];
	unsigned covered = 0;

	for (unsigned run = 0; run < RUNS; run++) {
		simulate(scenario, run, steps);

		CLEANUP(outlook_freep) struct outlook *outlook = outlook_new(steps, SEEN, 0);
		struct estimate time = outlook_time(outlook, STEPS - SEEN);
		double truth = steps[STEPS - 1].end_ns - steps[SEEN - 1].end_ns;

		errors[run] = fabs(time.value / truth - 1);
		widths[run] = (time.high - time.low) / truth;
		covered += time.low <= truth && truth <= time.high;
	}
	error = stats_median(errors, RUNS);
	width = stats_median(widths, RUNS);
	ck_assert_msg(error <= scenario->error_max && width <= scenario->width_max &&
	                      covered >= 0.85 * RUNS,
	              "%s: error %.3f, width %.3f, %u covered", scenario->name, error, width,
	              covered);
}
END_TEST

START_TEST(the_next_slow_step_is_expected_at_its_place)
{
	struct run_step steps[STEPS];

	simulate(&(struct scenario){ .noise = 0.02, .period = 20 }, 1, steps);

	CLEANUP(outlook_freep) struct outlook *outlook = outlook_new(steps, SEEN, 0);

	ck_assert_uint_eq(outlook_period(outlook), 20);
	ck_assert_double_eq_tol(outlook_time(outlook, 7).value, 7e7, 2e6);
	ck_assert_double_eq_tol(outlook_time(outlook, 8).value, 12e7, 3e6);
}
END_TEST

/* The steps from the 40th on were seen. */
static const struct {
	unsigned done;
	unsigned slow[2];
	unsigned slow_ahead; /* in the next 1,000 */
	bool sure;
} sightings[] = {
	{ 150, { 100 }, 10, false },
	{ 150, { 101 }, 10, false },
	{ 250, { 100, 200 }, 10, true },
	{ 170, { 72, 143 }, 14, true },
};

START_TEST(the_count_tells_of_a_cycle_before_its_third_turn)
{
	unsigned done = sightings[_i].done, n = done - 40;
	struct run_step steps[STEPS];
	uint64_t now_ns = 0;

	for (unsigned i = 0; i < n; i++) {
		bool slow = 41 + i == sightings[_i].slow[0] || 41 + i == sightings[_i].slow[1];

		steps[i] = (struct run_step){ .index = i, .count = 1, .start_ns = now_ns };
		steps[i].end_ns = now_ns += (slow ? 51000 : 1000) + i % 3;
	}

	/* The first two come as a batch. */
	steps[1] = (struct run_step){ .count = 2, .end_ns = steps[1].end_ns };

	CLEANUP(outlook_freep) struct outlook *outlook = outlook_new(steps + 1, n - 1, done);
	CLEANUP(outlook_freep) struct outlook *off_beat = outlook_new(steps + 1, n - 1, done + 7);
	struct estimate time = outlook_time(outlook, 1000);

	ck_assert_double_eq_tol(time.value, 1001e3 + sightings[_i].slow_ahead * 50e3, 5e3);
	ck_assert_int_eq(time.low > 1001e3, sightings[_i].sure);
	ck_assert_int_eq(outlook_period(outlook) > 0, sightings[_i].sure);
	ck_assert_uint_eq(outlook_period(off_beat), 0);
}
END_TEST

START_TEST(a_run_has_strayed_by_what_its_start_did_not_show)
{
	struct run_step steps[STEPS];

	for (uint64_t i = 0, now_ns = 0; i < STEPS; i++) {
		steps[i] = (struct run_step){ .index = i, .count = 1, .start_ns = now_ns };
		steps[i].end_ns = now_ns += (i < SEEN ? 1000 : 1300) + i % 3;
	}
	ck_assert_double_eq_tol(outlook_strayed(steps, STEPS), 0.3, 0.01);
	ck_assert_double_eq_tol(outlook_strayed(steps, SEEN), 0, 0.01);
	ck_assert_double_nan(outlook_strayed(steps, 20));
}
END_TEST

START_TEST(noise_has_no_cycle)
{
	struct run_step steps[STEPS];

	for (unsigned seed = 0; seed < 20; seed++) {
		simulate(&(struct scenario){ .noise = 0.3 }, seed, steps);

		CLEANUP(outlook_freep)
		struct outlook *outlook = outlook_new(steps, 10 + 20 * seed, 0);

		ck_assert_uint_eq(outlook_period(outlook), 0);
	}
}
END_TEST

START_TEST(batches_and_pauses_between_steps_count)
{
	struct run_step steps[100];

	for (uint64_t i = 0; i < ELEMENTSOF(steps); i++)
		steps[i] = (struct run_step){ .index = 50 * i,
			                      .count = 50,
			                      .start_ns = 5000 * i,
			                      .end_ns = 5000 * i + 4000 };

	CLEANUP(outlook_freep) struct outlook *outlook = outlook_new(steps, ELEMENTSOF(steps), 0);
	struct estimate fit = outlook_iterations(outlook, 1e6);

	ck_assert_double_eq_tol(outlook_time(outlook, 1e4).value, 1e6, 1e4);
	ck_assert_double_eq_tol(fit.value, 1e4, 1e2);
	ck_assert(fit.low < fit.value && fit.value < fit.high);
	ck_assert_double_eq(outlook_time(outlook, 0).high, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_quarter_foretells_the_rest, 0, ELEMENTSOF(scenarios));
	tcase_add_test(tests, the_next_slow_step_is_expected_at_its_place);
	tcase_add_loop_test(tests, the_count_tells_of_a_cycle_before_its_third_turn, 0,
	                    ELEMENTSOF(sightings));
	tcase_add_test(tests, a_run_has_strayed_by_what_its_start_did_not_show);
	tcase_add_test(tests, noise_has_no_cycle);
	tcase_add_test(tests, batches_and_pauses_between_steps_count);
}
