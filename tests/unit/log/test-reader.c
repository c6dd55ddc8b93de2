/* SPDX-License-Identifier: MIT */
#include "../../fuzz/fuzz.h"
#include "log/reader.h"
#include "test.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define GAP "{\"type\":\"gap\",\"count\":7}"

static int open_text(const char *text, size_t size)
{
	int fd = memfd_create("log", MFD_CLOEXEC);

	ck_assert_int_eq(pwrite(fd, text, size, 0), size);
	return fd;
}

/* What the reader gives, a letter each: an event, or a broken line's number; "/" if it was cut. */
static const struct {
	const char *text;
	const char *outcome;
} logs[] = {
	{ GAP "\n" GAP, "ee" },
	{ "\xef\xbb\xbf" GAP "\r\n\r\n \n\xef\xbb\xbf" GAP "\r\n", "ee" },
	{ GAP "\n{\"type\":\"ga", "e/" },
	{ GAP GAP "\n\nx\n", "ee3" },
	{ GAP "\n{\"type\":\"ga" GAP "\n" GAP, "e2ee" },
};

START_TEST(a_log_is_read_as_people_keep_it)
{
	CLEANUP(closep) int fd = open_text(logs[_i].text, strlen(logs[_i].text));
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	char outcome[16] = "", *at = outcome;
	struct event event;

	for (int r; (r = log_reader_next(&reader, &event, NULL)) != 0;)
		*at++ = r > 0 && event.gap.count == 7 ? 'e' : (char)('0' + reader.line);
	*at = reader.cut ? '/' : '\0';
	ck_assert_str_eq(outcome, logs[_i].outcome);
}
END_TEST

START_TEST(a_follower_waits_for_the_rest_of_a_line)
{
	CLEANUP(closep) int fd = open_text(GAP, 10);
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd, .follow = true };
	struct event event;

	ck_assert_int_eq(log_reader_next(&reader, &event, NULL), 0);
	ck_assert_int_gt(pwrite(fd, GAP "\n", sizeof(GAP), 0), 0);
	ck_assert_int_eq(log_reader_next(&reader, &event, NULL), 1);
	ck_assert_uint_eq(event.gap.count, 7);
}
END_TEST

START_TEST(an_endless_line_is_refused)
{
	CLEANUP(closep) int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	struct event event;

	ck_assert_int_eq(log_reader_next(&reader, &event, NULL), -EMSGSIZE);
}
END_TEST

/* Most changes keep the line an event, so that odd values reach the analyses. */
START_TEST(damage_never_breaks_the_fuzzers_properties)
{
	static char log[512 * KIB], copy[sizeof(log)];
	CLEANUP(closep) int source = open(getenv("PHASED_SOURCE_DIR") ?: ".", O_PATH | O_CLOEXEC);
	ssize_t size = file_read_text(source, "tests/data/format-1.jsonl", log, sizeof(log));
	struct rng rng = { 3 };

	ck_assert_int_gt(size, 0);
	for (int round = 0; round < 60; round++) {
		memcpy(copy, log, size);
		for (int i = 0; i < 20 * round; i++) {
			char *byte = &copy[rng_below(&rng, size)];

			if (*byte >= '0' && *byte <= '9')
				*byte = "0123456789e"[rng_below(&rng, 11)];
			else if (i % 50 == 0)
				*byte = (char)rng_next(&rng);
		}
		ck_assert_int_eq(LLVMFuzzerTestOneInput((uint8_t *)copy, size - round), 0);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_log_is_read_as_people_keep_it, 0, ELEMENTSOF(logs));
	tcase_add_test(tests, a_follower_waits_for_the_rest_of_a_line);
	tcase_add_test(tests, an_endless_line_is_refused);
	tcase_add_test(tests, damage_never_breaks_the_fuzzers_properties);
}
