/* SPDX-License-Identifier: MIT */
#include "../test.h"
#include "config.h"
#include "mutate.h"
#include "util/fd.h"
#include <errno.h>

static int parse(const char *text, size_t size, struct config *config, struct error *error)
{
	CLEANUP(fclosep) FILE *file = fmemopen((char *)text, size, "r");

	return config_parse(file, "f", config, error);
}

static const char *const spellings[] = {
	"budget = 0.5%\nmarkers = no\nmax_queued = 2M\nworker_timeout = 60\n",
	"budget=0.5\nmarkers=false\nmax_queued=2097152\nworker_timeout=1min",
	"\xef\xbb\xbf"
	"budget = 0.5 %\r\nmarkers = Off\r\n\r\nmax_queued = 2 MiB\r\nworker_timeout = 60 s\r\n",
	"# old Mac\rbudget = .5%\rmarkers = 0\rmax_queued = 2048k\rworker_timeout = 60s\r",
	"[phased]\n  budget\t=\t0.5\xc2\xa0%  # low\n  Markers = NO ; why\n\tmax_queued: 2MB\n"
	"  worker_timeout = \"60 seconds\"\n",
};

START_TEST(every_spelling_gives_the_same_settings)
{
	struct config config;
	struct error error = { "" };

	ck_assert_msg(parse(spellings[_i], strlen(spellings[_i]), &config, &error) == 0, "%s",
	              error.message);
	ck_assert_double_eq(config.budget, 0.005);
	ck_assert(!config.markers && config.bpf);
	ck_assert_uint_eq(config.max_queued, 2 * MIB);
	ck_assert_uint_eq(config.worker_timeout, 60000000000);
	fuzz_variants(spellings[_i], strlen(spellings[_i]), 1000);
}
END_TEST

static const char *const mistakes[][2] = {
	{ "# x\r\n\r\nbugdet = 1%\r\n", "f:3: unknown key 'bugdet'" },
	{ "bpf = yes\nbudget\nnone = 1\n", "f:2: expected 'key = value'" },
	{ "budget = 0,5%\n", "f:1: budget must be a percentage" },
	{ "budget = 0\n", "f:1: budget must be" },
	{ "budget = nan\n", "f:1: budget must be" },
	{ "budget =\n", "f:1: budget must be" },
	{ "bpf = maybe\n", "f:1: bpf must be yes or no, not 'maybe'" },
	{ "max_jobs = -1\n", "f:1: max_jobs must be a whole number" },
	{ "max_jobs = 1.000\n", "f:1: max_jobs must be a whole number" },
	{ "max_queued = 64\n", "f:1: max_queued must be a size from 1M" },
	{ "max_queued = 64 Mbit\n", "f:1: max_queued must be" },
	{ "attach_user = root, no-such-user\n",
	  "f:1: attach_user must be a list of users that exist" },
	{ "history_age = 90\nhistory_size = 1\n", "f:2: history_size must be a size" },
	{ "bpf = no\n\nbpf = yes\n", "f:3: bpf was already set on line 1" },
	{ "[limits]\nmax_jobs = 3\n", "f:2: max_jobs stands under [limits]" },
	{ "max_budget = 2%\nbudget = 3%\n", "f:2: budget is above max_budget" },
};

START_TEST(a_mistake_is_refused_by_line_and_changes_nothing)
{
	struct config config = { .max_jobs = 77 };
	struct error error;

	ck_assert_int_eq(parse(mistakes[_i][0], strlen(mistakes[_i][0]), &config, &error), -EINVAL);
	ck_assert_msg(strstr(error.message, mistakes[_i][1]) == error.message, "%s", error.message);
	ck_assert_uint_eq(config.max_jobs, 77);
}
END_TEST

START_TEST(only_comments_may_be_long)
{
	struct config config;
	struct error error;
	char text[1024];

	snprintf(text, sizeof(text), "#%900s\nmax_jobs = 3\n", "bpf = no");
	ck_assert_int_eq(parse(text, strlen(text), &config, &error), 0);
	ck_assert(config.bpf && config.max_jobs == 3);
	text[0] = ' ';
	ck_assert_int_eq(parse(text, strlen(text), &config, &error), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.message, "f:1: the line is longer"));
}
END_TEST

START_TEST(utf16_is_named_as_such)
{
	struct config config;
	struct error error;

	ck_assert_int_eq(parse("\xff\xfe#\0\n\0", 6, &config, &error), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.message, "save the file as UTF-8"));
}
END_TEST

START_TEST(the_shipped_file_shows_the_defaults)
{
	char path[4096], text[4096];
	struct config config;
	struct error error;

	snprintf(path, sizeof(path), "%s/conf/phased.conf", getenv("PHASED_SOURCE_DIR"));
	ck_assert_int_gt(file_read_text(-1, path, text, sizeof(text)), 0);
	for (char *p = text; (p = strstr(p, "\n#")); p++)
		if (p[2] != ' ')
			p[1] = ' ';

	ck_assert_int_eq(parse(text, strlen(text), &config, &error), 0);
	ck_assert(config.budget == config_defaults.budget && config.max_budget == 0.5);
	ck_assert(config.markers && config.bpf && config.apply);
	ck_assert_mem_eq(&config.max_jobs, &config_defaults.max_jobs,
	                 sizeof(config) - offsetof(struct config, max_jobs));
}
END_TEST

START_TEST(settings_fill_in_and_bound_a_jobs_options)
{
	struct config config = { .budget = 0.02, .max_budget = 0.05 };
	struct job_options options = { 0 };

	ck_assert_int_eq(config_apply(&config, &options, NULL), 0);
	ck_assert(options.budget == 0.02 && options.no_markers && options.no_bpf);
	ck_assert_int_eq(config_apply(&config, &(struct job_options){ .budget = 0.06 }, NULL),
	                 -EDQUOT);
	ck_assert_int_eq(config_apply(&config, &(struct job_options){ .prefetch = true }, NULL),
	                 -EPERM);
	ck_assert_int_eq(config_apply(&config, &(struct job_options){ .marker = "f" }, NULL),
	                 -EPERM);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_spelling_gives_the_same_settings, 0,
	                    ELEMENTSOF(spellings));
	tcase_add_loop_test(tests, a_mistake_is_refused_by_line_and_changes_nothing, 0,
	                    ELEMENTSOF(mistakes));
	tcase_add_test(tests, only_comments_may_be_long);
	tcase_add_test(tests, utf16_is_named_as_such);
	tcase_add_test(tests, the_shipped_file_shows_the_defaults);
	tcase_add_test(tests, settings_fill_in_and_bound_a_jobs_options);
}
