/* SPDX-License-Identifier: MIT */
#include "job/log.h"
#include "test.h"
#include "util/fd.h"
#include <fcntl.h>
#include <unistd.h>

#define EVENTS 30000
#define LOOP_EVERY 100

START_TEST(a_gap_stands_for_what_a_pipe_had_no_room_for)
{
	CLEANUP(job_log_done) struct job_log log = JOB_LOG_NONE;
	CLEANUP(log_reader_done) struct log_reader reader = { .follow = true };
	uint64_t seq = 0, missed = 0, loops = 0;
	struct event event = { 0 };
	char path[32], label[1000] = "";
	int ends[2];

	memset(label, 'x', sizeof(label) - 1);
	ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[1]);
	ck_assert_int_eq(job_log_open(&log, path, 1, NULL), 0);

	for (uint64_t i = 0; i <= EVENTS; i++) {
		struct event sent = { EVENT_PHASE, "job", i, .phase.label = label };

		if (i % LOOP_EVERY == 0)
			sent = (struct event){ i == EVENTS ? EVENT_END : EVENT_LOOP, "job",
				               .seq = i };
		job_log_add(&log, &sent, NULL, 0);
		ck_assert_int_eq(job_log_flush(&log, NULL), 0);
	}
	ck_assert_uint_lt(log.lines.size, 17 * MIB);

	for (reader.fd = ends[0]; event.type != EVENT_END;) {
		int r = job_log_flush(&log, NULL) ?: log_reader_next(&reader, &event, NULL);

		ck_assert(r > 0 || (r == 0 && job_log_fd(&log) >= 0));
		if (r == 0)
			continue;
		ck_assert_uint_eq(event.seq, seq);
		seq += event.type == EVENT_GAP ? event.gap.count : 1;
		missed += event.type == EVENT_GAP ? event.gap.count : 0;
		loops += event.type == EVENT_LOOP;
	}
	ck_assert_uint_gt(missed, 0);
	ck_assert_uint_eq(loops, EVENTS / LOOP_EVERY);
	closep(&ends[0]);
	closep(&ends[1]);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_gap_stands_for_what_a_pipe_had_no_room_for);
}
