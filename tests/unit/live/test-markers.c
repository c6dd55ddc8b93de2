/* SPDX-License-Identifier: MIT */
#include "rig.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOT_CALLS 1000000

__attribute__((noinline)) static void marked(void)
{
	__asm__ volatile("");
}

static void call_once_a_step(void)
{
	for (;;) {
		rig_pause();
		marked();
	}
}

static void call_hotly(void)
{
	for (;;) {
		rig_pause();
		for (int i = 0; i < HOT_CALLS; i++)
			marked();
	}
}

static int set(struct rig *rig, uint64_t id, uint32_t hits)
{
	struct marker_request request = { id, rig->pid, rig->pid, (uintptr_t)marked, .hits = hits };

	return breakpoints_set(live_breakpoints(rig->live), &request);
}

static size_t count_hits(struct rig *rig)
{
	rig_drain(rig);
	return rig_count(rig, RECORD_MARK, rig->pid);
}

/* Returns how many could be set, with ids from 1. */
static uint64_t take_every_register(struct rig *rig)
{
	uint64_t n = 0;
	int r;

	while ((r = set(rig, n + 1, 1)) == 0)
		n++;
	ck_assert_int_eq(r, -ENOSPC);
	return n;
}

START_TEST(a_hot_marker_stops_at_its_limit_while_nobody_reads)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, call_hotly);
	rig_attach(&rig, _i);
	ck_assert_int_eq(set(&rig, 7, 40), 0);
	rig_step_unwatched(&rig);
	rig_step_unwatched(&rig);
	ck_assert_uint_eq(count_hits(&rig), 40);
	ck_assert_uint_eq(rig_count(&rig, RECORD_GAP, 0), 0);
	FOREACH(record, rig.records, rig.n_records)
		if (record->type == RECORD_MARK)
			ck_assert_uint_eq(record->mark.marker, 7);
}
END_TEST

START_TEST(an_exhausted_marker_gets_exactly_its_new_grant)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, call_hotly);
	rig_attach(&rig, _i);
	ck_assert_int_eq(set(&rig, 1, 8), 0);
	for (uint32_t round = 1; round <= 3; round++) {
		rig_step_unwatched(&rig);
		ck_assert_int_eq(breakpoints_extend(live_breakpoints(rig.live), 1, 8), 1);
	}
	rig_step_unwatched(&rig);
	ck_assert_uint_eq(count_hits(&rig), 32);
}
END_TEST

START_TEST(extending_after_each_hit_loses_none)
{
	for (uint32_t first = 1; first <= 4; first += 3) {
		CLEANUP(rig_done) struct rig rig;

		rig_fork(&rig, call_once_a_step);
		rig_attach(&rig, _i);
		ck_assert_int_eq(set(&rig, 1, first), 0);
		for (int i = 0; i < 30; i++) {
			rig_step_unwatched(&rig);
			ck_assert_int_eq(breakpoints_extend(live_breakpoints(rig.live), 1, 1),
			                 first == 1);
		}
		ck_assert_uint_eq(count_hits(&rig), 30);
	}
}
END_TEST

START_TEST(a_limit_of_zero_is_refused)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, call_once_a_step);
	rig_attach(&rig, _i);
	ck_assert_int_eq(set(&rig, 1, 0), -EINVAL);
	ck_assert_int_eq(set(&rig, 1, 1), 0);
	ck_assert_int_eq(breakpoints_extend(live_breakpoints(rig.live), 1, 0), -EINVAL);
}
END_TEST

START_TEST(clearing_frees_the_register_at_once)
{
	CLEANUP(rig_done) struct rig rig;
	uint64_t n;

	rig_fork(&rig, call_once_a_step);
	rig_attach(&rig, _i);
	n = take_every_register(&rig);
	ck_assert_uint_gt(n, 0);
	breakpoints_clear(live_breakpoints(rig.live), 1);
	ck_assert_int_eq(set(&rig, n + 1, 1), 0);
}
END_TEST

START_TEST(a_hit_wakes_the_watcher_that_asked_for_it)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, call_once_a_step);
	rig_attach(&rig, _i);
	ck_assert_int_eq(set(&rig, 1, 1), 0);
	breakpoints_wake(live_breakpoints(rig.live), 1, true);

	/* The second hit is of a marker that had to be opened anew. */
	for (size_t hits = 1; hits <= 2; hits++) {
		rig_step_unwatched(&rig);
		ck_assert_int_eq(poll(&(struct pollfd){ live_fd(rig.live), POLLIN, 0 }, 1, 0), 1);
		ck_assert_uint_eq(count_hits(&rig), hits);
		ck_assert_int_eq(breakpoints_extend(live_breakpoints(rig.live), 1, 1), 1);
	}
}
END_TEST

START_TEST(a_killed_watcher_leaves_no_marker_behind)
{
	CLEANUP(rig_done) struct rig rig;
	uint64_t n;
	pid_t watcher;
	int status;

	rig_fork(&rig, call_hotly);
	rig_attach(&rig, _i);
	n = take_every_register(&rig);
	rig_detach(&rig);

	watcher = fork();
	if (watcher == 0) {
		rig_attach(&rig, _i);
		take_every_register(&rig);
		raise(SIGKILL);
	}
	ck_assert_int_eq(waitpid(watcher, &status, 0), watcher);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);

	rig_attach(&rig, _i);
	ck_assert_uint_eq(take_every_register(&rig), n);
}
END_TEST

void add_tests(TCase *tests)
{
	rig_add_test(tests, a_hot_marker_stops_at_its_limit_while_nobody_reads);
	rig_add_test(tests, an_exhausted_marker_gets_exactly_its_new_grant);
	rig_add_test(tests, extending_after_each_hit_loses_none);
	rig_add_test(tests, a_limit_of_zero_is_refused);
	rig_add_test(tests, clearing_frees_the_register_at_once);
	rig_add_test(tests, a_hit_wakes_the_watcher_that_asked_for_it);
	rig_add_test(tests, a_killed_watcher_leaves_no_marker_behind);
}
