/* SPDX-License-Identifier: MIT */
#include "log/group.h"
#include "log/reader.h"
#include "log/writer.h"
#include "test.h"
#include "util/fd.h"
#include "util/hash.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOT 40

static int write_lot(struct log_writer *writer, uint64_t first)
{
	for (uint64_t seq = first; seq < first + LOT; seq++)
		log_writer_take(writer,
		                &(struct event){ EVENT_ITERATION, "job", seq, hash_u64(seq) >> 20,
		                                 .iteration = { .index = seq } });
	return log_writer_flush(writer);
}

/* Returns the number of steps, which must be in order, and the count of the gap that ends them. */
static uint64_t read_all(int fd, uint64_t *ret_gap)
{
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };
	struct event event;
	uint64_t n = 0;
	int r;

	*ret_gap = 0;
	lseek(fd, 0, SEEK_SET);
	while ((r = log_reader_next(&reader, &event, NULL)) > 0) {
		if (*ret_gap || (event.type == EVENT_ITERATION && event.iteration.index != n++))
			ck_abort_msg("event %ju is out of place", (uintmax_t)event.seq);
		if (event.type == EVENT_GAP && event.gap.reason == GAP_NO_SPACE)
			*ret_gap = event.gap.count;
	}
	ck_assert(r == 0 && !reader.cut);
	return n;
}

START_TEST(the_file_is_whole_after_every_flush_and_shrinks_when_packed)
{
	CLEANUP(closep) int fd = memfd_create("log", MFD_CLOEXEC);
	CLEANUP(log_writer_done) struct log_writer writer;
	uint64_t gap, packings = 0;

	log_writer_init(&writer, fd);
	for (uint64_t n = 0; n < 100 * LOT; n += LOT) {
		off_t before = lseek(fd, 0, SEEK_END);

		ck_assert_int_eq(write_lot(&writer, n), 0);
		packings += lseek(fd, 0, SEEK_END) < before;
		ck_assert_uint_eq(read_all(fd, &gap), n + LOT);
	}
	ck_assert_uint_ge(packings, 2);
}
END_TEST

/* The limit on a file's size stands in for a disk that is full at any byte. */
START_TEST(a_full_disk_ends_it_with_a_gap_that_counts_the_loss)
{
	CLEANUP(closep) int fd = memfd_create("log", MFD_CLOEXEC);
	CLEANUP(log_writer_done) struct log_writer writer;
	struct rlimit limit, before;
	uint64_t n = 0, kept, gap;
	int r;

	getrlimit(RLIMIT_FSIZE, &before);
	limit = (struct rlimit){ 2000 + 50 * _i, before.rlim_max };
	signal(SIGXFSZ, SIG_IGN);
	log_writer_init(&writer, fd);
	setrlimit(RLIMIT_FSIZE, &limit);
	for (r = 0; r == 0; n += LOT)
		r = write_lot(&writer, n);
	setrlimit(RLIMIT_FSIZE, &before);

	ck_assert_int_eq(r, -EFBIG);
	ck_assert_int_eq(write_lot(&writer, n), 0);
	kept = read_all(fd, &gap);
	ck_assert_uint_eq(kept + gap, n);
	ck_assert_uint_le(gap, 2 * LOT);
}
END_TEST

START_TEST(a_follower_reads_each_new_frame)
{
	CLEANUP(closep) int fd = memfd_create("log", MFD_CLOEXEC);
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd, .follow = true };
	CLEANUP(log_writer_done) struct log_writer writer;
	struct event event;
	uint64_t seen = 0;

	log_writer_init(&writer, fd);
	for (uint64_t n = 0; n < 3 * LOT; n += LOT) {
		ck_assert_int_eq(log_reader_next(&reader, &event, NULL), 0);
		write_lot(&writer, n);
		while (log_reader_next(&reader, &event, NULL) > 0)
			ck_assert_uint_eq(event.seq, seen++);
		ck_assert_uint_eq(seen, n + LOT);
	}
}
END_TEST

static void check_sum(void *context, struct event *event)
{
	const struct event_counters *counters = event->iteration.counters;

	ck_assert_uint_eq(event->iteration.count, 2);
	ck_assert_double_eq_tol(counters->ipc, (1 * 10 + 3 * 30) / 40.0, 1e-9);
	ck_assert_str_eq(counters->counts->name, "cycles");
	ck_assert_double_eq(counters->counts->value, 200);
	*(bool *)context = true;
}

START_TEST(a_group_adds_up_counts_and_weighs_rates_by_time)
{
	struct event_counters counters = { .ipc = 1,
		                           .counts = &(struct named_real){ "cycles", 100 },
		                           .n_counts = 1 };
	struct event event = { .iteration = { .count = 1, .end_ns = 10, .counters = &counters } };
	struct group group = { 0 };
	bool checked = false;

	ck_assert(group_add(&group, &event));
	ck_assert(!group_add(&group, &event));
	counters.ipc = 3;
	event.iteration = (struct event_iteration){
		.index = 1, .count = 1, .start_ns = 10, .end_ns = 40, .counters = &counters
	};
	ck_assert(group_add(&group, &event));
	group_close(&group, 1, &(struct event_sink){ check_sum, &checked });
	ck_assert(checked);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_file_is_whole_after_every_flush_and_shrinks_when_packed);
	tcase_add_loop_test(tests, a_full_disk_ends_it_with_a_gap_that_counts_the_loss, 0, 16);
	tcase_add_test(tests, a_follower_reads_each_new_frame);
	tcase_add_test(tests, a_group_adds_up_counts_and_weighs_rates_by_time);
}
