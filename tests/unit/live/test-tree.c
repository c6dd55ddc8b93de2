/* SPDX-License-Identifier: MIT */
#include "ration.h"
#include "rig.h"
#include "util/fd.h"
#include "util/map.h"
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURN_NS (60 * NS_PER_MS)
#define MANY_THREADS 1000
#define BRIEF_THREADS 40
#define STORM_FORKS 1500

/* Each process begins, then has records, then ends once, and has none after. */
static size_t check_lives(const struct rig *rig)
{
	CLEANUP(map_done) struct map living = MAP_OF(bool);
	size_t n_ended = 0;

	FOREACH(record, rig->records, rig->n_records) {
		if (record->type == RECORD_FORK || record->type == RECORD_EXEC)
			map_ensure(&living, record->pid);
		if (record->pid != 0)
			ck_assert_ptr_nonnull(map_find(&living, record->pid));
		if (record->type == RECORD_EXIT && record->pid == record->tid) {
			map_remove(&living, record->pid);
			n_ended++;
		}
	}
	ck_assert_uint_eq(living.count, 0);
	return n_ended;
}

static void start_thread(void *(*function)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 * KIB);
	if (pthread_create(&thread, &attributes, function, NULL) != 0)
		_exit(EXIT_FAILURE);
}

static void *pause_twice_and_burn(void *unused)
{
	rig_pause();
	rig_pause();
	rig_burn(BURN_NS);
	_exit(EXIT_SUCCESS);
}

static void leave_an_orphan(void)
{
	rig_pause();
	if (fork() == 0)
		pause_twice_and_burn(NULL);
}

START_TEST(a_job_lasts_until_its_last_descendant_ends)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, leave_an_orphan);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 1000, false);
	rig_step(&rig);
	rig_step(&rig);
	rig_finish(&rig);
	ck_assert_uint_eq(check_lives(&rig), 2);
	ck_assert_uint_gt(rig_count(&rig, RECORD_SAMPLE, 0),
	                  rig_count(&rig, RECORD_SAMPLE, rig.pid) + 20);
}
END_TEST

static void have_a_grandchild(void)
{
	for (int generation = 0; generation < 2; generation++)
		if (fork() > 0) {
			wait(NULL);
			return;
		}
	rig_pause();
}

START_TEST(descendants_are_found_when_attaching)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, have_a_grandchild);
	rig_attach(&rig, _i);
	ck_assert_uint_eq(rig_count(&rig, RECORD_EXEC, 0), 3);
	FOREACH(record, rig.records, rig.n_records)
		ck_assert(record->type != RECORD_EXEC || record->task.existing);
	rig_finish(&rig);
	ck_assert_uint_eq(check_lives(&rig), 3);
}
END_TEST

static void end_the_first_thread_early(void)
{
	rig_pause();
	start_thread(pause_twice_and_burn);
	syscall(SYS_exit, 0);
}

START_TEST(a_process_outlives_its_first_thread)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, end_the_first_thread_early);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 1000, false);
	rig_step(&rig);
	rig_step(&rig);
	rig_finish(&rig);
	ck_assert_uint_eq(check_lives(&rig), 1);
	ck_assert_uint_eq(rig_count(&rig, RECORD_EXEC, rig.pid), 1);
	ck_assert_uint_gt(rig_count(&rig, RECORD_SAMPLE, rig.pid), 20);
}
END_TEST

static void *exec_a_loop(void *unused)
{
	execlp("sh", "sh", "-c", "while :; do :; done", NULL);
	_exit(EXIT_FAILURE);
}

static void exec_from_another_thread(void)
{
	rig_pause();
	start_thread(exec_a_loop);
	pause();
}

START_TEST(sampling_goes_on_after_an_exec_by_any_thread)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, exec_from_another_thread);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 1000, false);
	rig_resume(&rig);
	while (rig_count(&rig, RECORD_EXEC, rig.pid) < 2 ||
	       rig_count(&rig, RECORD_SAMPLE, rig.pid) < 20)
		rig_await(&rig);
	kill(rig.pid, SIGKILL);
	while (!live_is_over(rig.live))
		rig_await(&rig);
	ck_assert_uint_eq(check_lives(&rig), 1);
	ck_assert_uint_eq(rig_count(&rig, RECORD_EXEC, rig.pid), 2);
}
END_TEST

static void burn_each_step(void)
{
	for (;;) {
		rig_pause();
		rig_burn(BURN_NS);
	}
}

START_TEST(another_job_stays_out_of_sight)
{
	CLEANUP(rig_done) struct rig other;
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&other, burn_each_step);
	rig_fork(&rig, burn_each_step);
	rig_attach(&other, _i);
	rig_attach(&rig, _i);
	live_set_rate(other.live, 2000, false);
	rig_step(&other);
	rig_drain(&rig);
	ck_assert_uint_gt(rig_count(&other, RECORD_SAMPLE, other.pid), 20);
	FOREACH(record, rig.records, rig.n_records)
		ck_assert_int_eq(record->pid, rig.pid);
}
END_TEST

static size_t count_attached_programs(void)
{
	CLEANUP(closedirp) DIR *directory = opendir("/proc/self/fdinfo");
	const struct dirent *entry;
	char text[1024];
	size_t n = 0;

	while ((entry = readdir(directory)))
		n += file_read_text(dirfd(directory), entry->d_name, text, sizeof(text)) > 0 &&
		     strstr(text, "link_type:");
	return n;
}

START_TEST(jobs_share_the_programs_and_the_last_unloads_them)
{
	CLEANUP(rig_done) struct rig first;
	CLEANUP(rig_done) struct rig second;
	size_t n_programs;

	rig_fork(&first, burn_each_step);
	rig_fork(&second, burn_each_step);
	rig_attach(&first, TRANSPORT_BPF);
	n_programs = count_attached_programs();
	ck_assert_uint_gt(n_programs, 0);
	rig_attach(&second, TRANSPORT_BPF);
	ck_assert_uint_eq(count_attached_programs(), n_programs);

	rig_detach(&first);
	live_set_rate(second.live, 1000, false);
	rig_step(&second);
	ck_assert_uint_gt(rig_count(&second, RECORD_SAMPLE, second.pid), 20);
	rig_detach(&second);
	ck_assert_uint_eq(count_attached_programs(), 0);
}
END_TEST

static uint64_t sampled_ns(const struct rig *rig)
{
	uint64_t sum_ns = 0;

	FOREACH(record, rig->records, rig->n_records)
		sum_ns += record->type == RECORD_SAMPLE ? record->sample.period_ns : 0;
	return sum_ns;
}

/* More jobs come and go than a process has places for. */
START_TEST(jobs_on_one_process_each_get_their_own_samples)
{
	CLEANUP(rig_done) struct rig rig;

	rig_fork(&rig, burn_each_step);
	rig_attach(&rig, TRANSPORT_BPF);
	live_set_rate(rig.live, 2000, false);
	for (int i = 0; i < 5; i++) {
		struct rig other = { .pid = rig.pid };

		rig_attach(&other, TRANSPORT_BPF);
		live_set_rate(other.live, 400, false);
		rig.n_records = 0;
		rig_step(&rig);
		rig_drain(&other);
		ck_assert_uint_gt(sampled_ns(&other), BURN_NS / 2);
		ck_assert_uint_gt(sampled_ns(&rig), BURN_NS / 2);
		ck_assert_uint_gt(rig_count(&rig, RECORD_SAMPLE, 0),
		                  2 * rig_count(&other, RECORD_SAMPLE, 0));
		rig_detach(&other);
		free(other.records);
	}
}
END_TEST

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void *pause_and_burn_forever(void *unused)
{
	rig_pause();
	rig_burn(UINT64_MAX / 2);
	return NULL;
}

static void have_many_threads(void)
{
	for (int i = 2; i < MANY_THREADS; i++)
		start_thread(sleep_forever);
	start_thread(pause_and_burn_forever);
	pause();
}

START_TEST(the_last_of_a_thousand_threads_is_sampled)
{
	CLEANUP(rig_done) struct rig rig;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	rig_fork(&rig, have_many_threads);
	rig_attach(&rig, _i);
	live_set_rate(rig.live, 500, false);
	rig_resume(&rig);

	/* Without privileges, locked memory runs out first. */
	while (rig_count(&rig, RECORD_SAMPLE, rig.pid) < 30 &&
	       (geteuid() == 0 || rig_count(&rig, RECORD_GAP, 0) == 0))
		rig_await(&rig);
	kill(rig.pid, SIGKILL);
	while (!live_is_over(rig.live))
		rig_await(&rig);
	ck_assert_uint_eq(check_lives(&rig), 1);
}
END_TEST

static void *burn_briefly(void *unused)
{
	rig_burn(2 * NS_PER_MS);
	return NULL;
}

static void start_brief_threads(void)
{
	rig_pause();
	for (int i = 0; i < BRIEF_THREADS; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, burn_briefly, NULL);
		pthread_join(thread, NULL);
	}
	rig_pause();
}

START_TEST(bpf_samples_threads_that_end_before_we_look)
{
	CLEANUP(rig_done) struct rig rig;
	CLEANUP(map_done) struct map sampled = MAP_OF(bool);

	rig_fork(&rig, start_brief_threads);
	rig_attach(&rig, TRANSPORT_BPF);
	live_set_rate(rig.live, 2000, false);
	rig_step_unwatched(&rig);
	rig_drain(&rig);
	FOREACH(record, rig.records, rig.n_records)
		if (record->type == RECORD_SAMPLE && record->tid != rig.pid)
			map_ensure(&sampled, record->tid);
	ck_assert_uint_ge(sampled.count, BRIEF_THREADS - 2);
}
END_TEST

static void fork_briefly(int times)
{
	for (volatile int i = 0; i < times; i++) {
		if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			_exit(EXIT_SUCCESS);
		wait(NULL);
	}
}

static void fork_a_storm(void)
{
	rig_pause();
	fork_briefly(STORM_FORKS);
}

START_TEST(a_storm_of_forks_is_counted_and_little_of_it_announced)
{
	CLEANUP(rig_done) struct rig rig;
	uint64_t n_lost = 0;
	size_t n_announced;

	rig_fork(&rig, fork_a_storm);
	rig_attach(&rig, _i);
	rig_finish(&rig);
	n_announced = check_lives(&rig);
	ck_assert_uint_lt(n_announced, STORM_FORKS / 10);

	/* Without BPF, the parent's ring may overflow while we wait for a core. */
	FOREACH(record, rig.records, rig.n_records)
		n_lost += record->type == RECORD_GAP ? record->gap.count : 0;
	ck_assert(n_lost == 0 || _i == TRANSPORT_PERF);
	ck_assert_uint_ge(n_announced + rig_count(&rig, RECORD_BRIEF, 0) + n_lost, STORM_FORKS + 1);
}
END_TEST

static void work_after_a_storm(void)
{
	rig_pause();
	fork_briefly(2 * PROMPT_BURST);
	rig_pause();
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		rig_burn(UINT64_MAX / 2);
	}
	pause();
}

START_TEST(a_child_that_works_is_followed_after_a_storm)
{
	CLEANUP(rig_done) struct rig rig;
	pid_t child = 0;

	rig_fork(&rig, work_after_a_storm);
	rig_attach(&rig, _i);
	rig_step(&rig);
	rig_resume(&rig);
	while (child == 0) {
		rig.n_records = 0;
		rig_await(&rig);
		FOREACH(record, rig.records, rig.n_records)
			child = record->type == RECORD_FORK ? record->pid : child;
	}
	while (rig_count(&rig, RECORD_SAMPLE, child) < 10)
		rig_await(&rig);
	ck_assert_uint_eq(rig_count(&rig, RECORD_EXIT, child), 0);
}
END_TEST

static void exit_with_3(void)
{
	rig_pause();
	_exit(3);
}

static struct event_ending await_ending(struct rig *rig)
{
	while (!live_is_over(rig->live))
		rig_await(rig);
	FOREACH(record, rig->records, rig->n_records)
		if (record->type == RECORD_EXIT && record->task.has_ending)
			return record->task.ending;
	ck_abort_msg("no ending");
}

START_TEST(an_exit_tells_its_code)
{
	CLEANUP(rig_done) struct rig rig;
	struct event_ending ending;

	rig_fork(&rig, exit_with_3);
	rig_attach(&rig, _i);
	rig_resume(&rig);
	ending = await_ending(&rig);
	ck_assert_int_eq(ending.exit_code, 3);
	ck_assert_uint_eq(ending.signal, 0);
}
END_TEST

START_TEST(a_kill_tells_its_signal)
{
	CLEANUP(rig_done) struct rig rig;
	struct event_ending ending;

	rig_fork(&rig, exit_with_3);
	rig_attach(&rig, _i);
	kill(rig.pid, SIGKILL);
	ending = await_ending(&rig);
	ck_assert_int_lt(ending.exit_code, 0);
	ck_assert_uint_eq(ending.signal, SIGKILL);
	ck_assert(!ending.out_of_memory);
}
END_TEST

void add_tests(TCase *tests)
{
	rig_add_test(tests, a_job_lasts_until_its_last_descendant_ends);
	rig_add_test(tests, descendants_are_found_when_attaching);
	rig_add_test(tests, a_process_outlives_its_first_thread);
	rig_add_test(tests, sampling_goes_on_after_an_exec_by_any_thread);
	rig_add_test(tests, another_job_stays_out_of_sight);
	rig_add_test(tests, the_last_of_a_thousand_threads_is_sampled);
	rig_add_test(tests, a_storm_of_forks_is_counted_and_little_of_it_announced);
	rig_add_test(tests, a_child_that_works_is_followed_after_a_storm);
	rig_add_test(tests, an_exit_tells_its_code);
	rig_add_test(tests, a_kill_tells_its_signal);
	if (!rig_has_bpf())
		return;
	tcase_add_test(tests, bpf_samples_threads_that_end_before_we_look);
	tcase_add_test(tests, jobs_share_the_programs_and_the_last_unloads_them);
	tcase_add_test(tests, jobs_on_one_process_each_get_their_own_samples);
}
