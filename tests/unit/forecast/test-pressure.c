/* SPDX-License-Identifier: MIT */
#include "analysis/health/pressure.h"
#include "test.h"
#include "util/rng.h"

#define STEP_NS 2e7
#define SECOND 50 /* steps */

/* What a stretch of the run is like. Times are in usual steps. */
struct conditions {
	double work;
	double runqueue;
	double spin;
	double ipc; /* 0 without counters */
	double wander;
	uint64_t phase;
};

static struct {
	struct pressure *pressure;
	struct rng rng;
	double wander;
	uint64_t index;
	uint64_t now_ns;
	struct event_pressure events[8];
	size_t n_events;
} world;

static void take(void *context, struct event *event)
{
	ck_assert_uint_lt(world.n_events, ELEMENTSOF(world.events));
	world.events[world.n_events++] = event->pressure;
}

static void setup(void)
{
	memset(&world, 0, sizeof(world));
	world.pressure = pressure_new(&(struct event_sink){ take, NULL });
}

static void teardown(void)
{
	pressure_free(world.pressure);
}

/* Every twentieth step is a rebuild. The wander is correlated over two seconds. */
static void live(unsigned steps, struct conditions now)
{
	for (unsigned i = 0; i < steps; i++) {
		double work =
			now.work * (world.index % 20 ? 1 : 4) * exp(now.wander * world.wander);
		struct event_usage usage = {
			.accounting = ACCOUNTING_EXACT,
			.user_ns = (uint64_t)(STEP_NS * (work * exp(0.05 * rng_normal(&world.rng)) +
			                                 now.spin)),
			.runqueue_ns = (uint64_t)(STEP_NS * now.runqueue * work),
			.spin_ns = (uint64_t)(STEP_NS * now.spin),
		};
		struct event_phase_time phase = { now.phase, usage.user_ns + usage.runqueue_ns };
		struct step step = { .loop = 1,
			             .index = world.index++,
			             .count = 1,
			             .start_ns = world.now_ns,
			             .usage = &usage };

		step.end_ns = world.now_ns += phase.duration_ns;
		world.wander = 0.99 * world.wander + sqrt(1 - 0.99 * 0.99) * rng_normal(&world.rng);
		pressure_step(world.pressure, &step, &phase, 1,
		              now.ipc ? &(struct event_counters){ .ipc = now.ipc } : NULL);
	}
}

static void check_episode(enum pressure_resource resource, bool measured, double ratio)
{
	ck_assert_uint_eq(world.n_events, 2);
	ck_assert_int_eq(world.events[0].state, ALERT_BEGAN);
	ck_assert_int_eq(world.events[1].state, ALERT_ENDED);
	FOREACH(event, world.events, 2) {
		ck_assert_int_eq(event->resource, resource);
		ck_assert_int_eq(event->measured, measured);
	}
	ck_assert_double_eq_tol(world.events[0].ratio, ratio, 0.25);
	ck_assert_double_eq_tol(world.events[0].index, 12 * SECOND, 2 * SECOND);
}

static void episode(struct conditions calm, struct conditions during)
{
	live(10 * SECOND, calm);
	live(10 * SECOND, during);
	live(10 * SECOND, calm);
}

START_TEST(a_shared_core_is_measured_and_named_once)
{
	episode((struct conditions){ .work = 1 },
	        (struct conditions){ .work = 1.4, .runqueue = 1 });
	check_episode(PRESSURE_CORE, true, 2);
}
END_TEST

START_TEST(slower_phases_are_suspected)
{
	episode((struct conditions){ .work = 1 }, (struct conditions){ .work = 1.6 });
	check_episode(PRESSURE_CACHE, false, 1.6);
}
END_TEST

START_TEST(counters_confirm_them)
{
	episode((struct conditions){ .work = 1, .ipc = 2 },
	        (struct conditions){ .work = 1.4, .ipc = 2 / 1.4 });
	check_episode(PRESSURE_CACHE, true, 1.4);
}
END_TEST

START_TEST(other_causes_are_no_pressure)
{
	static const struct conditions causes[][2] = {
		{ { .work = 1, .ipc = 2 }, { .work = 2, .ipc = 2 } },
		{ { .work = 1 }, { .work = 2, .phase = 7 } },
		{ { .work = 1 }, { .work = 1, .spin = 1 } },
	};

	episode(causes[_i][0], causes[_i][1]);
	ck_assert_uint_eq(world.n_events, 0);
}
END_TEST

START_TEST(a_noisy_machine_raises_nothing)
{
	world.rng.state = _i;
	live(600 * SECOND, (struct conditions){ .work = 1, .runqueue = 0.05, .wander = 0.08 });
	ck_assert_uint_eq(world.n_events, 0);
}
END_TEST

START_TEST(a_drift_raises_nothing)
{
	for (unsigned second = 0; second < 200; second++)
		live(SECOND, (struct conditions){ .work = 1 + 0.01 * second });
	ck_assert_uint_eq(world.n_events, 0);
}
END_TEST

START_TEST(a_lost_loop_ends_it)
{
	live(10 * SECOND, (struct conditions){ .work = 1 });
	live(10 * SECOND, (struct conditions){ .work = 1, .runqueue = 0.5 });
	pressure_reset(world.pressure);
	check_episode(PRESSURE_CORE, true, 1.5);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, setup, teardown);
	tcase_add_test(tests, a_shared_core_is_measured_and_named_once);
	tcase_add_test(tests, slower_phases_are_suspected);
	tcase_add_test(tests, counters_confirm_them);
	tcase_add_loop_test(tests, other_causes_are_no_pressure, 0, 3);
	tcase_add_loop_test(tests, a_noisy_machine_raises_nothing, 0, 5);
	tcase_add_test(tests, a_drift_raises_nothing);
	tcase_add_test(tests, a_lost_loop_ends_it);
}
