/* SPDX-License-Identifier: MIT */
#include "rig.h"
#include "stats/stats.h"
#include "util/text.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BURN_NS (150 * NS_PER_MS)
#define NAP_NS (3 * NS_PER_MS)
#define NAPS 20
#define STORM_NAPS 20000
#define MAPPED_SIZE (77 * MIB)

/* A period is drawn within 10% of the rate's, and on a loaded machine may last a whole step. */
#define JITTERED_STEPS 5

static void burn_each_step(void)
{
	for (;;) {
		rig_pause();
		rig_burn(BURN_NS);
	}
}

/* Forgets the records so far, and returns the samples of one more step. */
static size_t sample_a_step(struct rig *rig)
{
	rig->n_records = 0;
	rig_step(rig);
	return rig_count(rig, RECORD_SAMPLE, rig->pid);
}

/* The median, since a virtual CPU that is held up lengthens a few. */
static double typical_period_ns(const struct rig *rig)
{
	CLEANUP(freep) double *periods = calloc(rig->n_records + 1, sizeof(*periods));
	size_t n = 0;

	FOREACH(record, rig->records, rig->n_records)
		if (record->type == RECORD_SAMPLE)
			periods[n++] = (double)record->sample.period_ns;
	return stats_median(periods, n);
}

START_TEST(samples_stand_for_the_time_run_at_any_rate)
{
	static const double rates_hz[] = { 2000, 200, 4000 };
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, burn_each_step);
	rig_attach(&rig, _i);
	FOREACH(rate_hz, rates_hz, ELEMENTSOF(rates_hz)) {
		uint64_t total_ns = 0;

		ck_assert_double_eq(live_set_rate(rig.live, *rate_hz, false), *rate_hz);
		rig.n_records = 0;
		for (int i = 0; i < JITTERED_STEPS; i++)
			rig_step(&rig);
		FOREACH(record, rig.records, rig.n_records)
			total_ns += record->type == RECORD_SAMPLE ? record->sample.period_ns : 0;
		ck_assert_double_eq_tol(typical_period_ns(&rig) * *rate_hz, NS_PER_S,
		                        0.12 * NS_PER_S);
		ck_assert_uint_gt(total_ns, JITTERED_STEPS * BURN_NS / 2);
		ck_assert_uint_lt(total_ns, JITTERED_STEPS * BURN_NS * 2);
	}
}
END_TEST

START_TEST(samples_and_marks_come_in_order_and_hold_no_kernel_address)
{
	CLEANUP(rig_done) struct rig rig;
	struct marker_request request = { .id = 1, .address = (uintptr_t)rig_burn, .hits = 10 };
	uint64_t previous_ns = 0;

	rig_fork(&rig, burn_each_step);
	rig_attach(&rig, _i);
	request.pid = request.tid = rig.pid;
	ck_assert_int_eq(breakpoints_set(live_breakpoints(rig.live), &request), 0);
	live_set_rate(rig.live, 500, false);
	rig_step_unwatched(&rig);
	rig_step_unwatched(&rig);
	rig_drain(&rig);

	ck_assert_uint_eq(rig_count(&rig, RECORD_MARK, rig.pid), 2);
	FOREACH(record, rig.records, rig.n_records) {
		ck_assert_uint_ge(record->time_ns, previous_ns);
		previous_ns = record->time_ns;
		if (record->type == RECORD_SAMPLE)
			ck_assert_int_gt((int64_t)record->sample.ip, 0);
	}
}
END_TEST

static size_t count_stacks(const struct rig *rig)
{
	size_t n = 0;

	FOREACH(record, rig->records, rig->n_records)
		n += record->type == RECORD_SAMPLE && record->sample.stack_size > 0;
	return n;
}

START_TEST(stacks_come_only_while_they_are_asked_for)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, burn_each_step);
	rig_attach(&rig, _i);
	for (int stacks = 1; stacks >= 0; stacks--) {
		size_t n_samples;

		live_set_rate(rig.live, 300, stacks);
		rig_step(&rig);
		n_samples = sample_a_step(&rig);
		ck_assert_uint_gt(n_samples, 10);
		ck_assert_uint_eq(count_stacks(&rig), stacks ? n_samples : 0);
	}
}
END_TEST

static void *run_burn_each_step(void *unused)
{
	burn_each_step();
	return NULL;
}

static void burn_in_a_later_thread(void)
{
	pthread_t thread;

	rig_pause();
	pthread_create(&thread, NULL, run_burn_each_step, NULL);
	pthread_join(thread, NULL);
}

START_TEST(a_new_rate_reaches_a_thread_born_before_it)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, burn_in_a_later_thread);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 3000, false);
	rig_step(&rig);
	rig_step(&rig);

	/* The first renewal may have been spent already, and the next is some 0.3 s later. */
	live_set_rate(rig.live, 300, false);
	for (int i = 0; i < 4; i++)
		sample_a_step(&rig);
	ck_assert_double_eq_tol(typical_period_ns(&rig) * 300, NS_PER_S, 0.12 * NS_PER_S);
}
END_TEST

START_TEST(a_full_ring_is_a_gap)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, burn_each_step);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 8000, _i == TRANSPORT_BPF);
	for (int i = 0; i < (_i == TRANSPORT_BPF ? 8 : 2); i++)
		rig_step_unwatched(&rig);
	rig_drain(&rig);
	rig_step(&rig);
	ck_assert_uint_gt(rig_count(&rig, RECORD_GAP, 0), 0);
}
END_TEST

static void nap_and_map(void)
{
	rig_pause();
	rig_burn(BURN_NS / 4);
	rig_pause();
	for (int i = 0; i < NAPS; i++)
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	if (mmap(NULL, MAPPED_SIZE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		rig_pause();
}

START_TEST(sleeps_and_mappings_are_reported)
{
	CLEANUP(rig_done) struct rig rig;
	size_t n_naps = 0, n_mappings = 0;

	rig_fork(&rig, nap_and_map);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 1000, false);
	rig_step(&rig);
	sample_a_step(&rig);
	FOREACH(record, rig.records, rig.n_records) {
		n_naps += record->type == RECORD_WAIT && record->wait.blocked_ns > NAP_NS / 2;
		n_mappings += record->type == RECORD_MMAP &&
		              record->mmap.end - record->mmap.start == MAPPED_SIZE;
	}
	/* A pause is a wait too, and a thread may be preempted on its way to sleep. */
	ck_assert_uint_ge(n_naps, NAPS - 2);
	ck_assert_uint_le(n_naps, NAPS + 2);
	ck_assert_uint_eq(n_mappings, 1);
}
END_TEST

static void switch_in_a_storm(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (;;) {
		rig_pause();
		for (int i = 0; i < STORM_NAPS; i++)
			nanosleep(&(struct timespec){ .tv_nsec = 20 * NS_PER_US }, NULL);
	}
}

START_TEST(a_storm_of_switches_is_summed_rather_than_reported)
{
	CLEANUP(rig_done) struct rig rig;
	uint64_t first_ns = 0, last_ns = 0, began_ns, run_ns;
	clockid_t cpu_clock;

	rig_fork(&rig, switch_in_a_storm);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 2000, false);
	rig_step(&rig);

	ck_assert_int_eq(clock_getcpuclockid(rig.pid, &cpu_clock), 0);
	began_ns = clock_ns(cpu_clock);
	sample_a_step(&rig);
	run_ns = clock_ns(cpu_clock) - began_ns;
	FOREACH(record, rig.records, rig.n_records)
		if (record->type == RECORD_USAGE && record->usage.has_thread) {
			last_ns = record->usage.user_ns + record->usage.system_ns;
			first_ns = first_ns ?: last_ns;
		}
	ck_assert_uint_lt(rig_count(&rig, RECORD_WAIT, rig.pid), STORM_NAPS / 4);
	ck_assert_uint_gt(last_ns - first_ns, run_ns / 3);
	ck_assert_uint_lt(last_ns - first_ns, run_ns * 2);
}
END_TEST

/* With BPF this is the arrangement for hardware events: its timer only finds the busy threads. */
START_TEST(counters_come_through_perf_rings_on_either_transport)
{
	CLEANUP(rig_done) struct rig rig;
	size_t n_counted = 0, n_samples;

	rig_fork(&rig, burn_each_step);
	text_copy(rig.options.events, sizeof(rig.options.events), "page-faults");
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 1000, false);
	rig_step(&rig);
	n_samples = sample_a_step(&rig);
	FOREACH(record, rig.records, rig.n_records)
		n_counted += record->type == RECORD_SAMPLE && record->sample.n_counters > 0;
	ck_assert_uint_gt(n_samples, 50);
	ck_assert_uint_ge(n_counted, n_samples - 1);
}
END_TEST

void add_tests(TCase *tests)
{
	rig_add_test(tests, samples_stand_for_the_time_run_at_any_rate);
	rig_add_test(tests, samples_and_marks_come_in_order_and_hold_no_kernel_address);
	rig_add_test(tests, stacks_come_only_while_they_are_asked_for);
	rig_add_test(tests, a_new_rate_reaches_a_thread_born_before_it);
	rig_add_test(tests, a_full_ring_is_a_gap);
	rig_add_test(tests, sleeps_and_mappings_are_reported);
	rig_add_test(tests, a_storm_of_switches_is_summed_rather_than_reported);
	rig_add_test(tests, counters_come_through_perf_rings_on_either_transport);
}
