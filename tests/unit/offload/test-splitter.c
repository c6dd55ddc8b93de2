/* SPDX-License-Identifier: MIT */
#include "client/public/phased.h"
#include "test.h"
#include "util/macro.h"
#include "util/rng.h"

#define ITEMS 16384
#define LANES 32

DEFINE_CLEANUP(struct phased_splitter *, phased_splitter_free);

/* Times are for all the items, in ms. */
struct scene {
	double host;
	double device;
	double launch;
	double contention; /* how much each slows the other */
	double skew;       /* the first share x of the items has x^(1 + skew) of the work */
};

static const struct scene scenes[] = {
	{ 10, .device = 10 },         { 10, .device = 1 },     { 1, .device = 12 },
	{ 10, 3, .launch = 4 },       { 10, 1, .launch = 15 }, { 10, 6, .contention = 0.3 },
	{ 10, 6, .contention = 1.5 }, { 10, 10, .skew = 1 },   { 10, 2, .skew = 2 },
	{ 10, 20, .skew = -0.5 },
};

static double play(const struct scene *scene, size_t cut, double ret[2])
{
	double work = pow((double)cut / ITEMS, 1 + scene->skew);
	double slowness = cut > 0 && cut < ITEMS ? 1 + scene->contention : 1;

	ret[0] = work * scene->host * slowness;
	ret[1] = cut < ITEMS ? scene->launch + (1 - work) * scene->device * slowness : 0;
	return fmax(ret[0], ret[1]);
}

/* Returns the best time over the mean. With `rng`, one step in thirty is also interrupted. */
static double drive(struct phased_splitter *splitter, const struct scene *scene, int steps,
                    struct rng *rng)
{
	double best = INFINITY, sum = 0, times[2];

	for (size_t cut = 0; cut <= ITEMS; cut += 16)
		best = fmin(best, play(scene, cut, times));
	for (int i = 0; i < steps; i++) {
		sum += play(scene, phased_splitter_cut(splitter), times);
		for (int side = 0; rng && side < 2; side++)
			times[side] *= exp(0.03 * rng_normal(rng)) + (rng_below(rng, 60) == 0);
		phased_splitter_charge(splitter, (uint64_t)(1e6 * times[0]),
		                       (uint64_t)(1e6 * times[1]));
	}
	return best * steps / sum;
}

START_TEST(it_converges_in_ten_steps)
{
	CLEANUP(phased_splitter_freep)
	struct phased_splitter *splitter = phased_splitter_new(ITEMS);

	drive(splitter, &scenes[_i], 10, NULL);
	ck_assert_double_ge(drive(splitter, &scenes[_i], 1, NULL), 0.95);
	ck_assert_uint_eq(phased_splitter_threshold(splitter), UINT32_MAX);
}
END_TEST

START_TEST(noise_and_rivals_cost_little)
{
	CLEANUP(phased_splitter_freep)
	struct phased_splitter *splitter = phased_splitter_new(ITEMS);
	struct rng rng = { _i };

	ck_assert_double_ge(drive(splitter, &scenes[_i], 2000, &rng), 0.95);
}
END_TEST

START_TEST(it_follows_a_change_of_speed_in_ten_steps)
{
	CLEANUP(phased_splitter_freep)
	struct phased_splitter *splitter = phased_splitter_new(ITEMS);

	for (int i = 0; i < 3; i++) {
		drive(splitter, &scenes[i], 10, NULL);
		ck_assert_double_ge(drive(splitter, &scenes[i], 10, NULL), 0.95);
	}
}
END_TEST

START_TEST(an_idle_device_is_tried_again)
{
	CLEANUP(phased_splitter_freep)
	struct phased_splitter *splitter = phased_splitter_new(ITEMS);
	const struct scene useless = { 10, 1, .launch = 15 }, busy_host = { 40, 1, .launch = 15 };

	drive(splitter, &useless, 20, NULL);
	ck_assert_uint_eq(phased_splitter_cut(splitter), ITEMS);
	drive(splitter, &busy_host, 20, NULL);
	ck_assert_double_ge(drive(splitter, &busy_host, 10, NULL), 0.95);

	drive(splitter, &useless, 300, NULL);
	drive(splitter, &scenes[1], 300, NULL);
	ck_assert_double_ge(drive(splitter, &scenes[1], 100, NULL), 0.95);
}
END_TEST

/* A device in lockstep is as fast as four hosts. Any other pays for each row that it skips. */
static double play_rows(const uint32_t *lengths, bool lockstep, size_t cut, uint32_t threshold,
                        double ret[2])
{
	uint32_t longest = 0;

	ret[0] = ret[1] = 0;
	for (size_t row = 0; row < ITEMS; row++) {
		if (row < cut || lengths[row] > threshold)
			ret[0] += lengths[row] + (row < cut ? 3 : 30);
		else if (lockstep)
			longest = MAX(longest, lengths[row]);
		else
			ret[1] += lengths[row];
		ret[1] += row < cut ? 0 : lockstep ? 3 / 4.0 : 3;
		if (row % LANES == LANES - 1) {
			ret[1] += LANES * longest / 4.0;
			longest = 0;
		}
	}
	return fmax(ret[0], ret[1]);
}

START_TEST(long_rows_go_to_the_host_only_where_that_pays)
{
	static uint32_t lengths[ITEMS];
	CLEANUP(phased_splitter_freep) struct phased_splitter *splitter = NULL;
	double coarse = INFINITY, best = INFINITY, time = 0, times[2];
	struct rng rng = { 1 };
	bool lockstep = _i;

	FOREACH(length, lengths, ITEMS)
		*length = (uint32_t)fmin(2 * pow(1 - rng_uniform(&rng), -1 / 1.3), 1000);
	for (size_t cut = 0; cut <= ITEMS; cut += 128) {
		coarse = fmin(coarse, play_rows(lengths, lockstep, cut, UINT32_MAX, times));
		for (uint32_t threshold = 1; threshold <= 1024; threshold *= 2)
			best = fmin(best, play_rows(lengths, lockstep, cut, threshold, times));
	}

	splitter = phased_splitter_new_rows(lengths, ITEMS, LANES);
	for (int i = 0; i < 60; i++) {
		time = play_rows(lengths, lockstep, phased_splitter_cut(splitter),
		                 phased_splitter_threshold(splitter), times);
		phased_splitter_charge(splitter, (uint64_t)times[0], (uint64_t)times[1]);
	}
	ck_assert_double_ge(best / time, 0.95);
	ck_assert_double_ge(coarse / time, lockstep ? 1.3 : 0.95);
}
END_TEST

START_TEST(odd_sizes_and_times_give_a_valid_cut)
{
	const uint32_t lengths[] = { 0, UINT32_MAX, 0, 7, 1 };
	const uint64_t times[] = { 0, 1, 1000, UINT64_MAX };
	size_t n = _i < 5 ? (size_t)_i + 1 : SIZE_MAX;
	CLEANUP(phased_splitter_freep)
	struct phased_splitter *splitter =
		_i < 5 ? phased_splitter_new_rows(lengths, n, 2) : phased_splitter_new(n);
	struct rng rng = { _i };

	for (int i = 0; i < 2000; i++) {
		ck_assert_uint_le(phased_splitter_cut(splitter), n);
		phased_splitter_charge(splitter, times[rng_below(&rng, 4)],
		                       times[rng_below(&rng, 4)]);
	}
	ck_assert_ptr_null(phased_splitter_new(0));
	ck_assert_ptr_null(phased_splitter_new_rows(lengths, 5, 0));
	ck_assert_ptr_null(phased_splitter_new_rows(NULL, 5, 32));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, it_converges_in_ten_steps, 0, ELEMENTSOF(scenes));
	tcase_add_loop_test(tests, noise_and_rivals_cost_little, 0, ELEMENTSOF(scenes));
	tcase_add_test(tests, it_follows_a_change_of_speed_in_ten_steps);
	tcase_add_test(tests, an_idle_device_is_tried_again);
	tcase_add_loop_test(tests, long_rows_go_to_the_host_only_where_that_pays, 0, 2);
	tcase_add_loop_test(tests, odd_sizes_and_times_give_a_valid_cut, 0, 6);
}
