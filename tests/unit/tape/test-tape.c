/* SPDX-License-Identifier: MIT */
#include "../../fuzz/fuzz.h"
#include "tape/tape.h"
#include "test.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <limits.h>
#include <zstd.h>

#define SAMPLE_SIZE_MAX MIB

static uint8_t sample[SAMPLE_SIZE_MAX];
static size_t sample_size;

static void read_sample(void)
{
	CLEANUP(fclosep) FILE *file = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/tests/data/format-1.rec",
	         getenv("PHASED_SOURCE_DIR") ?: ".");
	file = fopen(path, "re");
	ck_assert_msg(file, "cannot read %s", path);
	sample_size = fread(sample, 1, sizeof(sample), file);
}

struct reading {
	int result;
	const char *reason;
	uint64_t calls;
};

static struct reading read_tape(const void *bytes, size_t size)
{
	CLEANUP(tape_freep) struct tape *tape = NULL;
	struct reading reading = { .result = tape_open(bytes, size, &tape, NULL) };
	const struct tape_info *info;
	struct tape_call call;

	if (!tape)
		return reading;
	while (tape_next(tape, &call) > 0)
		reading.calls++;
	info = tape_info(tape);
	reading.reason = info->corrupt ? "corrupt" : info->truncated ? "truncated" : "whole";
	return reading;
}

START_TEST(a_cut_loses_only_what_follows)
{
	size_t first = ZSTD_findFrameCompressedSize(sample, sample_size);
	uint64_t calls = 0, all = read_tape(sample, sample_size).calls;

	ck_assert_str_eq(read_tape(sample, sample_size).reason, "whole");
	ck_assert_int_eq(read_tape(sample, first / 2).result, -EBADMSG);
	for (size_t size = first; size < sample_size; size += 1 + (sample_size - size) / 8) {
		struct reading reading = read_tape(sample, size);

		ck_assert_str_eq(reading.reason, "truncated");
		ck_assert_uint_ge(reading.calls, calls);
		calls = reading.calls;
	}
	ck_assert_uint_eq(calls, all);
}
END_TEST

START_TEST(no_call_comes_from_a_damaged_frame)
{
	size_t start = 0, last = 0;
	struct rng rng = { 1 };
	uint64_t before;

	for (; start < sample_size;
	     start += ZSTD_findFrameCompressedSize(sample + start, sample_size - start))
		last = start;
	before = read_tape(sample, last).calls;
	ck_assert_uint_gt(before, 0);

	for (unsigned i = 0; i < 20; i++) {
		uint8_t *byte = sample + last + 32 + rng_below(&rng, sample_size - last - 32);
		struct reading reading;

		*byte ^= 0xff;
		reading = read_tape(sample, sample_size);
		*byte ^= 0xff;
		ck_assert_str_eq(reading.reason, "corrupt");
		ck_assert_uint_eq(reading.calls, before);
	}
}
END_TEST

START_TEST(any_content_plays_to_an_end)
{
	static uint8_t content[8 * SAMPLE_SIZE_MAX];
	size_t size = ZSTD_decompress(content, sizeof(content), sample, sample_size);
	struct rng rng = { 2 };

	ck_assert(!ZSTD_isError(size));
	for (unsigned i = 0; i < 40; i++) {
		uint8_t *byte = content + rng_below(&rng, size), saved = *byte;

		*byte = rng_next(&rng);
		ck_assert_int_eq(LLVMFuzzerTestOneInput(content, size), 0);
		*byte = saved;
	}
}
END_TEST

START_TEST(a_reader_skips_what_it_does_not_know)
{
	CLEANUP(buffer_done) struct buffer bytes = { 0 };
	struct coder coder = { .out = &bytes };

	coder_enter(&coder, 1, true);
	coder_text(&coder, 1, "gone");
	coder_offset(&coder, 2, 5, UINT64_MAX - 1);
	coder_enter(&coder, 3, true);
	coder_number(&coder, 5, 1);
	coder_leave(&coder);
	coder_real(&coder, 5, -0.1);
	coder_number(&coder, 1000, UINT64_MAX);
	coder_leave(&coder);

	coder = (struct coder){ .at = (uint8_t *)bytes.data,
		                .end = (uint8_t *)bytes.data + bytes.size };
	ck_assert(coder_enter(&coder, 1, false));
	ck_assert_uint_eq(coder_offset(&coder, 2, 0, UINT64_MAX - 1), 5);
	ck_assert_uint_eq(coder_number(&coder, 4, 9), 0);
	ck_assert(coder_real(&coder, 5, 0) == -0.1);
	coder_leave(&coder);
	ck_assert(!coder.failed && coder.at == coder.end);
}
END_TEST

START_TEST(other_content_is_named)
{
	static const char *const cases[][2] = {
		{ TAPE_SIGNATURE "2\n", "upgrade" },
		{ "{\"type\":\"start\"}\n", "no recording" },
	};
	struct error error;
	struct tape *tape;
	char packed[128];
	size_t size = ZSTD_compress(packed, sizeof(packed), cases[_i][0], strlen(cases[_i][0]), 1);

	ck_assert_int_eq(tape_open(packed, size, &tape, &error), -EBADMSG);
	ck_assert_ptr_nonnull(strstr(error.message, cases[_i][1]));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, read_sample, NULL);
	tcase_add_test(tests, a_cut_loses_only_what_follows);
	tcase_add_test(tests, no_call_comes_from_a_damaged_frame);
	tcase_add_test(tests, any_content_plays_to_an_end);
	tcase_add_test(tests, a_reader_skips_what_it_does_not_know);
	tcase_add_loop_test(tests, other_content_is_named, 0, 2);
}
