/* SPDX-License-Identifier: MIT */
#include "stats/stats.h"
#include "test.h"
#include "util/format.h"
#include "util/map.h"
#include "util/rng.h"
#include "util/text.h"

START_TEST(map_agrees_with_an_array)
{
	CLEANUP(map_done) struct map map = MAP_OF(int);
	struct rng rng = { 1 };
	int expected[500] = { 0 };
	size_t walked = 0;

	for (int i = 1; i < 20000; i++) {
		uint64_t key = rng_below(&rng, ELEMENTSOF(expected));
		const int *found = map_find(&map, key);

		ck_assert_int_eq(found ? *found : 0, expected[key]);
		expected[key] = rng_below(&rng, 2) ? i : 0;
		if (expected[key])
			*(int *)map_ensure(&map, key) = i;
		else
			map_remove(&map, key);
	}
	MAP_FOREACH(int, value, &map) {
		ck_assert_int_eq(*value, expected[map_key(value)]);
		walked++;
	}
	ck_assert_uint_eq(walked, map.count);
}
END_TEST

START_TEST(t_quantiles_match_the_tables)
{
	ck_assert_double_eq_tol(stats_t_quantile(0.95, 1), 6.314, 0.002);
	ck_assert_double_eq_tol(stats_t_quantile(0.975, 10), 2.228, 0.002);
	ck_assert_double_eq_tol(stats_t_quantile(0.05, 1e9), -1.645, 0.002);
}
END_TEST

static void assert_reads(struct formatted formatted, const char *expected)
{
	ck_assert_str_eq(formatted.text, expected);
}

START_TEST(quantities_keep_three_digits)
{
	assert_reads(format_duration(23.44e6), "23.4 ms");
	assert_reads(format_duration(999.7e6), "1.00 s");
	assert_reads(format_duration(250e9), "4 min 10 s");
	assert_reads(format_bytes(1.5 * MIB), "1.50 MiB");
	assert_reads(format_percent(0.0025), "0.25%");
}
END_TEST

START_TEST(printable_text_loses_only_controls_and_bad_bytes)
{
	char text[] = "\x1b[2J\xc3\xa9\xc2\x9b\xff\xed\xa0\x80\xf0\x9f\x98\x80";

	ck_assert_str_eq(text_printable(text), "?[2J\xc3\xa9??????\xf0\x9f\x98\x80");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, map_agrees_with_an_array);
	tcase_add_test(tests, t_quantiles_match_the_tables);
	tcase_add_test(tests, quantities_keep_three_digits);
	tcase_add_test(tests, printable_text_loses_only_controls_and_bad_bytes);
}
