/* SPDX-License-Identifier: MIT */
#include "event/tree.h"
#include "test.h"
#include "util/rng.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>

START_TEST(the_scanner_accepts_what_jansson_does)
{
	static const char *const pieces[] = {
		"{",  "}",  "[",   "]",       ",",    ":",    " ",  "\"a\"", "\"a\":",
		"\"", "\\", "\\n", "\\u00e9", "é",    "\xc3", "\t", "0",     "12",
		"-",  ".",  "e-",  "1234",    "true", "null", "[",  "]",     ",",
	};
	struct rng rng = { 1 };
	int accepted = 0;

	for (int i = 0; i < 100000; i++) {
		char text[128], room[128], *end = text;
		struct scan scan;
		json_auto_t *json = NULL, *theirs = NULL, *ours = NULL;

		for (uint64_t n = 1 + rng_below(&rng, 6); n > 0; n--)
			end = stpcpy(end, pieces[rng_below(&rng, ELEMENTSOF(pieces))]);
		scan = (struct scan){ .at = text, .end = end, .text = room };
		json = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
		if ((scan_skip_value(&scan, SCAN_DEPTH_MAX) && scan_is_at_end(&scan)) !=
		    (json != NULL))
			ck_abort_msg("they differ on %s", text);
		accepted += json != NULL;

		theirs = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
		tree_read(text, end - text, SCAN_DEPTH_MAX, &ours, NULL);
		if (ours ? !json_equal(ours, theirs) : theirs != NULL)
			ck_abort_msg("their trees differ on %s", text);
	}
	ck_assert_int_gt(accepted, 3000);
}
END_TEST

START_TEST(numbers_keep_every_digit)
{
	struct rng rng = { 2 };

	for (int i = 0; i < 5000; i++) {
		uint64_t whole = rng_next(&rng) >> (1 + rng_below(&rng, 63));
		double real = rng_normal(&rng) * pow(10, (double)rng_below(&rng, 40) - 20);
		struct scan_number first, second;
		char text[96];
		int size = snprintf(text, sizeof(text), "%ju %.17g", (uintmax_t)whole, real);
		struct scan scan = { .at = text, .end = text + size };

		ck_assert(scan_number(&scan, &first) && scan_number(&scan, &second));
		ck_assert(first.whole == whole && second.value == real);
	}
}
END_TEST

static const struct {
	const char *text;
	int result;
} trees[] = {
	{ "[[{\"a\":-9223372036854775807}]] ", 0 },
	{ "[[{\"a\":[]}]]", -E2BIG },
	{ "{\"a\":1,\"\\u0061\":2}", -EBADMSG },
	{ "\"\\u0000\"", -EBADMSG },
	{ "\"\\ud800\"", -EBADMSG },
	{ "9223372036854775808", -EBADMSG },
	{ "{} {}", -EBADMSG },
	{ "", -EBADMSG },
};

START_TEST(a_tree_holds_nothing_that_readers_differ_on)
{
	json_auto_t *tree = NULL;

	ck_assert_int_eq(tree_read(trees[_i].text, strlen(trees[_i].text), 3, &tree, NULL),
	                 trees[_i].result);
	ck_assert_int_eq(tree != NULL, trees[_i].result == 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_scanner_accepts_what_jansson_does);
	tcase_add_test(tests, numbers_keep_every_digit);
	tcase_add_loop_test(tests, a_tree_holds_nothing_that_readers_differ_on, 0,
	                    ELEMENTSOF(trees));
}
