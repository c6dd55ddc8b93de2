/* SPDX-License-Identifier: MIT */
#include "test.h"
#include "util/macro.h"
#include "util/parse.h"
#include <math.h>

/* NaN stands for a refusal. */
struct example {
	const char *text;
	double value;
};

static void check_examples(int (*parse)(const char *, double *), double unit,
                           const struct example *examples, size_t n)
{
	FOREACH(example, examples, n) {
		double value = NAN;
		int r = parse(example->text, &value);

		ck_assert_msg(isnan(example->value) ? r < 0
		                                    : fabs(value / unit - example->value) < 1e-9,
		              "'%s' gave %d and %g", example->text, r, value);
	}
}

static int parse_count_as_real(const char *text, double *ret)
{
	uint64_t count = 0;
	int r = parse_count(text, &count);

	*ret = r < 0 ? NAN : (double)count;
	return r;
}

START_TEST(percentages)
{
	static const struct example examples[] = {
		{ "1", 1 },     { "1%", 1 },    { "0.5 %", 0.5 }, { " .5% ", 0.5 },
		{ "", NAN },    { "%", NAN },   { "0,5%", NAN },  { "-1", NAN },
		{ "nan", NAN }, { "0x1", NAN }, { "1%%", NAN },
	};

	check_examples(parse_percent, 0.01, examples, ELEMENTSOF(examples));
}
END_TEST

START_TEST(counts)
{
	static const struct example examples[] = {
		{ "0", 0 },         { "010", 10 },    { "1,000,000", 1e6 }, { "10_000", 1e4 },
		{ "2.5e6", 2.5e6 }, { "1.000", NAN }, { "1,5", NAN },       { "-3", NAN },
		{ "1e-1", NAN },    { "1e30", NAN },  { "12x", NAN },       { "100k", 1e5 },
		{ "1.001k", 1001 }, { "0,125", NAN },
	};

	check_examples(parse_count_as_real, 1, examples, ELEMENTSOF(examples));
}
END_TEST

START_TEST(durations)
{
	static const struct example examples[] = {
		{ "90", 90 },
		{ "90s", 90 },
		{ "5m", 300 },
		{ "250ms", 0.25 },
		{ "1.5 H", 5400 },
		{ "1h30m", 5400 },
		{ "4 min 10 s", 250 },
		{ "2 days", 172800 },
		{ "10:30", 630 },
		{ "01:30:00", 5400 },
		{ "1-12:00:00", 129600 },
		{ "1-12:30", 131400 },
		{ "2-12", 216000 },
		{ "5e-1", 0.5 },
		{ "1h30", NAN },
		{ "1:75", NAN },
		{ "1:", NAN },
		{ "-5s", NAN },
		{ "5 months", NAN },
		{ "1:2:3:4", NAN },
		{ "1e30", NAN },
		{ "", NAN },
	};

	check_examples(parse_duration, 1e9, examples, ELEMENTSOF(examples));
}
END_TEST

START_TEST(quantities)
{
	static const struct example examples[] = {
		{ "1,000", 1e3 },    { "1_000", 1e3 },        { " 1 000 000 ", 1e6 },
		{ "1'000", 1e3 },    { "-1,234.5", -1234.5 }, { "1k", 1e3 },
		{ "1.5 K", 1500 },   { "256M", 256e6 },       { "2g", 2e9 },
		{ "64kB", 64e3 },    { "512mb", 512e6 },      { "4Ki", 4096 },
		{ "1 GiB", 0x1p30 }, { "1e-3", 1e-3 },        { "1.000", 1 },
		{ "500m", NAN },     { "1,5", NAN },          { "0,125", NAN },
		{ "1234,567", NAN }, { "4x4", NAN },          { "k", NAN },
		{ "1kg", NAN },      { "1e308T", NAN },       { "", NAN },
	};

	check_examples(parse_quantity, 1, examples, ELEMENTSOF(examples));
}
END_TEST

static int parse_time_left_at_noon(const char *text, double *ret_ns)
{
	struct tm noon = { .tm_year = 127, .tm_mday = 15, .tm_hour = 12, .tm_isdst = -1 };
	int r = parse_time_left(text, mktime(&noon), ret_ns);

	if (isinf(*ret_ns))
		*ret_ns = -1e9;
	return r;
}

START_TEST(all_that_squeue_prints_of_the_time_left)
{
	static const struct example examples[] = {
		{ "0:00", 0 },
		{ "   5:07\n", 307 },
		{ "2:00:01", 7201 },
		{ "3-00:00:00", 259200 },
		{ "UNLIMITED\n", -1 },
		{ " NOT_SET", -1 },
		{ "N/A", -1 },
		{ "none", -1 },
		{ "2027-01-15T13:30:00", 5400 },
		{ "2027-01-15T11:00:00", 0 },
		{ "INVALID", NAN },
		{ "UNLIMITED 5", NAN },
		{ "2027-01-15", NAN },
	};

	check_examples(parse_time_left_at_noon, 1e9, examples, ELEMENTSOF(examples));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, quantities);
	tcase_add_test(tests, all_that_squeue_prints_of_the_time_left);
	tcase_add_test(tests, percentages);
	tcase_add_test(tests, counts);
	tcase_add_test(tests, durations);
}
