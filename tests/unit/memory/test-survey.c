/* SPDX-License-Identifier: MIT */
#include "analysis/memory/survey.h"
#include "stage.h"
#include "test.h"
#include "util/hash.h"

#define STEPS 300

/* In MiB: 64 hot, 256 never used, 1 hot, 128 in every 25th step, and 64 now and then. */
static struct stage_step script(uint64_t i)
{
	return (struct stage_step){ {
		{ 0, .ms = 20, .arrays = { { 0, 64, .write = true } } },
		{ 1, .ms = 10, .arrays = { { 320, 1 } } },
		{ 2, .ms = i % 25 == 24 ? 30 : 0, .arrays = { { 321, 128 } } },
		{ 3, .ms = hash_u64(i) % 12 == 0 ? 30 : 0, .arrays = { { 449, 64 } } },
	} };
}

static double share_of(const struct event_memory *memory, double from_mib, double mib,
                       enum temperature temperature)
{
	uint64_t start = STAGE_DATA + (uint64_t)(from_mib * MIB),
		 end = start + (uint64_t)(mib * MIB), bytes = 0;

	FOREACH(range, memory->regions, memory->n_regions)
		if (range->temperature == temperature)
			bytes += less_by(MIN(end, range->end), MAX(start, range->start));
	return (double)bytes / (double)(end - start);
}

static void check(void *context, struct event *event)
{
	const struct event_memory *memory = &event->memory;
	uint64_t end = 0;

	++*(int *)context;
	ck_assert_double_ge(share_of(memory, 0, 64, TEMPERATURE_HOT), 0.95);
	ck_assert_double_ge(share_of(memory, 64, 256, TEMPERATURE_COLD), 0.95);
	ck_assert_double_ge(share_of(memory, 320, 1, TEMPERATURE_HOT), 0.9);
	ck_assert_double_ge(share_of(memory, 321, 128, TEMPERATURE_PERIODIC), 0.9);
	ck_assert_double_ge(share_of(memory, 449, 64, TEMPERATURE_HOT), 0.9);
	ck_assert_double_eq(share_of(memory, 321, 192, TEMPERATURE_COLD), 0);

	FOREACH(range, memory->regions, memory->n_regions) {
		ck_assert_uint_ge(range->start, end);
		end = range->end;
		if (range->temperature == TEMPERATURE_PERIODIC) {
			ck_assert_uint_eq(range->period, 25);
			ck_assert_uint_eq(range->next_index, memory->index / 25 * 25 + 24);
			ck_assert_int_eq(range->uses[0].access, REGION_ACCESS_READ);
		}
		if (range->temperature == TEMPERATURE_COLD) {
			ck_assert_double_ge(range->sure, 0.99);
			ck_assert_double_eq_tol((double)range->resident_bytes,
			                        (double)(end - range->start) / 2, 8 * MIB);
			ck_assert(range->n_nodes == 1 && range->nodes[0] == 1);
		}
	}
}

START_TEST(each_array_gets_its_temperature)
{
	PLAY(result, script, .seed = _i, .steps = STEPS);
	struct residents residents = { 0 };
	int n_events = 0;

	residents_add(&residents,
	              &(struct record_resident){ true, STAGE_DATA, STAGE_DATA + 513 * MIB,
	                                         (513 - 128) * MIB, 0, 2 });
	memory_survey(result.memory, &residents, &(struct event_sink){ check, &n_events });
	ck_assert_int_eq(n_events, 1);
}
END_TEST

/* The large array gets about ten samples, in five steps. */
static struct stage_step seldom(uint64_t i)
{
	return (struct stage_step){ {
		{ 0, .ms = 20, .arrays = { { 128, 1 } } },
		{ 1, .ms = i % 25 == 24 ? 1 : 0, .arrays = { { 0, 128 } } },
	} };
}

static void check_seldom(void *context, struct event *event)
{
	++*(int *)context;
	ck_assert_double_ge(share_of(&event->memory, 128, 1, TEMPERATURE_HOT), 0.9);
	ck_assert_double_ge(share_of(&event->memory, 0, 128, TEMPERATURE_PERIODIC), 0.6);
	ck_assert_double_le(share_of(&event->memory, 0, 128, TEMPERATURE_HOT), 0.01);
}

START_TEST(a_few_samples_part_a_periodic_array_from_its_hot_neighbour)
{
	PLAY(result, seldom, .seed = _i, .steps = 130);
	struct residents residents = { 0 };
	int n_events = 0;

	residents_add(&residents, &(struct record_resident){ true, STAGE_DATA,
	                                                     STAGE_DATA + 129 * MIB, 129 * MIB });
	memory_survey(result.memory, &residents, &(struct event_sink){ check_seldom, &n_events });
	ck_assert_int_eq(n_events, 1);
}
END_TEST

static struct stage_step slow(uint64_t i)
{
	return (struct stage_step){ { { 0, .ms = 2000, .arrays = { { 0, 64 } } } } };
}

static void check_none_cold(void *context, struct event *event)
{
	++*(int *)context;
	ck_assert_double_ge(share_of(&event->memory, 0, 64, TEMPERATURE_HOT), 0.95);
	ck_assert_double_eq(share_of(&event->memory, 0, 68, TEMPERATURE_COLD), 0);
}

START_TEST(what_a_step_could_sweep_unseen_is_not_cold)
{
	PLAY(result, slow, .steps = 20);
	struct residents residents = { 0 };
	int n_events = 0;

	residents_add(&residents, &(struct record_resident){ true, STAGE_DATA,
	                                                     STAGE_DATA + 68 * MIB, 68 * MIB });
	memory_survey(result.memory, &residents,
	              &(struct event_sink){ check_none_cold, &n_events });
	ck_assert_int_eq(n_events, 1);
}
END_TEST

static struct stage_step fixed(uint64_t i)
{
	return (struct stage_step){ { { 0, .ms = 20, .arrays = { { 0, 64 } } } } };
}

START_TEST(only_an_unchanging_prediction_stands_for_many_steps)
{
	PLAY(steady, fixed, .steps = STEPS);
	PLAY(moving, stage_solver, .steps = STEPS);

	ck_assert_uint_eq(memory_steady_for(steady.memory, STEPS, 50), 50);
	ck_assert_uint_eq(memory_steady_for(moving.memory, STEPS, 50), 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_array_gets_its_temperature, 0, 5);
	tcase_add_loop_test(tests, a_few_samples_part_a_periodic_array_from_its_hot_neighbour, 0,
	                    10);
	tcase_add_test(tests, what_a_step_could_sweep_unseen_is_not_cold);
	tcase_add_test(tests, only_an_unchanging_prediction_stands_for_many_steps);
}
