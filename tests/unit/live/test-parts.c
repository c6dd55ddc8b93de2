/* SPDX-License-Identifier: MIT */
/* The parts of the live source that need no privileges. */

#include "../test.h"
#include "kernel/opener.h"
#include "kernel/proc.h"
#include "source/live/switches.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct seen {
	struct record records[8];
	size_t count;
};

static void see(void *context, const struct record *record)
{
	struct seen *seen = context;

	ck_assert_uint_lt(seen->count, ELEMENTSOF(seen->records));
	seen->records[seen->count++] = *record;
}

START_TEST(the_queue_sorts_stably_and_keeps_what_is_not_due)
{
	static const uint64_t times_ns[] = { 30, 10, 50, 10 };
	CLEANUP(queue_done) struct queue queue = { 0 };
	struct seen seen = { 0 };

	for (size_t i = 0; i < ELEMENTSOF(times_ns); i++)
		queue_add(&queue, &(struct record){ RECORD_MARK, times_ns[i], .tid = (pid_t)i });
	queue_deliver(&queue, 30, &(struct record_sink){ see, &seen });
	ck_assert_uint_eq(seen.count, 3);
	ck_assert(seen.records[0].tid == 1 && seen.records[1].tid == 3 && seen.records[2].tid == 0);
	queue_deliver(&queue, 50, &(struct record_sink){ see, &seen });
	ck_assert_uint_eq(seen.count, 4);
}
END_TEST

static void expect_copy(void *context, const struct record *record)
{
	ck_assert_uint_eq(record->sample.registers[RECORD_REGISTERS - 1], 15);
	ck_assert_mem_eq(record->sample.stack, "abc", 3);
	ck_assert_ptr_null(record->sample.branches);
	*(bool *)context = true;
}

START_TEST(the_queue_copies_what_a_record_borrows)
{
	uint64_t registers[RECORD_REGISTERS] = { [RECORD_REGISTERS - 1] = 15 };
	uint8_t stack[] = { 'a', 'b', 'c' };
	CLEANUP(queue_done) struct queue queue = { 0 };
	struct record record = {
		.sample = { .registers = registers, .stack = stack, .stack_size = 3 }
	};
	bool delivered = false;

	queue_add(&queue, &record);
	memset(registers, 0, sizeof(registers));
	memset(stack, 0, sizeof(stack));
	queue_deliver(&queue, 0, &(struct record_sink){ expect_copy, &delivered });
	ck_assert(delivered);
}
END_TEST

START_TEST(switch_records_become_waits_and_totals)
{
	static const struct {
		enum perf_kind kind;
		uint64_t time_ms;
	} steps[] = {
		{ PERF_KIND_SWITCH_IN, 10 }, { PERF_KIND_SWITCH_PREEMPT, 14 },
		{ PERF_KIND_SWITCH_IN, 17 }, { PERF_KIND_SWITCH_BLOCK, 18 },
		{ PERF_KIND_SWITCH_IN, 25 }, { PERF_KIND_SWITCH_BLOCK, 27 },
	};
	CLEANUP(queue_done) struct queue queue = { 0 };
	struct switches switches = { 0 };
	struct seen seen = { 0 };

	FOREACH(step, steps, ELEMENTSOF(steps)) {
		struct perf_decoded decoded = { step->kind,
			                        .record.time_ns = step->time_ms * NS_PER_MS };

		switches_observe(&switches, &decoded, &(struct ration){ 0 }, &queue);
	}
	switches_report(&switches, 1, 1, 40 * NS_PER_MS, false, &queue);
	queue_deliver(&queue, UINT64_MAX, &(struct record_sink){ see, &seen });

	ck_assert_uint_eq(seen.count, 4);
	ck_assert_uint_eq(seen.records[1].wait.runqueue_ns, 3 * NS_PER_MS);
	ck_assert_uint_eq(seen.records[2].wait.blocked_ns, 7 * NS_PER_MS);
	ck_assert_uint_eq(seen.records[3].time_ns, 27 * NS_PER_MS);
	ck_assert_uint_eq(seen.records[3].usage.user_ns, 7 * NS_PER_MS);
	ck_assert_uint_eq(seen.records[3].usage.runqueue_ns, 3 * NS_PER_MS);
}
END_TEST

START_TEST(a_name_cannot_forge_the_fields_of_stat)
{
	struct proc_stat stat;

	ck_assert_int_eq(
		proc_parse_stat("9 (a) R 1 (\n) S 77 9 9 0 -1 4194308 11 0 12 0 0 0 0 0 20 0 1 "
	                        "0 5 4096 0 0",
	                        &stat),
		0);
	ck_assert_str_eq(stat.name, "a) R 1 (\n");
	ck_assert_int_eq(stat.ppid, 77);
	ck_assert(stat.exiting && stat.minor_faults == 11 && stat.major_faults == 12);
	ck_assert_int_eq(proc_parse_stat("9 (a) S 77", &stat), -EBADMSG);
	ck_assert_int_eq(proc_parse_stat("", &stat), -EBADMSG);
}
END_TEST

START_TEST(a_mapped_file_is_found_by_any_address_in_it)
{
	CLEANUP(closep) int fd = proc_open_mapped(getpid(), getpid(), (uintptr_t)add_tests, 0);
	struct stat found, program;

	ck_assert_int_eq(fstat(fd, &found), 0);
	ck_assert_int_eq(stat("/proc/self/exe", &program), 0);
	ck_assert_uint_eq(found.st_ino, program.st_ino);
	ck_assert_int_eq(proc_open_mapped(getpid(), getpid(), 1, 0), -ENOENT);
	ck_assert_int_eq(proc_open_mapped(getpid(), getpid(), (uintptr_t)&found, 0), -ENOENT);
}
END_TEST

START_TEST(the_opener_refuses_what_is_not_on_its_list)
{
	CLEANUP(opener_freep) struct opener *opener = opener_new(&(struct job_options){ 0 });
	pid_t self = getpid();
	const struct handle_request requests[] = {
		{ HANDLE_KINDS, self, .tid = self },
		{ HANDLE_PROC, self, self, .file = PROC_FILE_NUMA_MAPS + 1 },
		{ HANDLE_PROC, self, self, .file = (enum proc_file) - 1 },
		{ HANDLE_MARKER, self, .tid = 0 },
		{ HANDLE_MAPPINGS, self, .tid = -1 },
		{ HANDLE_SAMPLER, self, self, .period_ns = NS_PER_MS },
		{ HANDLE_CLOCK, self, self, .period_ns = NS_PER_MS },
		{ HANDLE_FOLLOW, self, .tid = self },
	};

	FOREACH(request, requests, ELEMENTSOF(requests))
		ck_assert_int_eq(handle_open_fd(opener_provider(opener), request), -EINVAL);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_queue_sorts_stably_and_keeps_what_is_not_due);
	tcase_add_test(tests, the_queue_copies_what_a_record_borrows);
	tcase_add_test(tests, switch_records_become_waits_and_totals);
	tcase_add_test(tests, a_name_cannot_forge_the_fields_of_stat);
	tcase_add_test(tests, a_mapped_file_is_found_by_any_address_in_it);
	tcase_add_test(tests, the_opener_refuses_what_is_not_on_its_list);
}
