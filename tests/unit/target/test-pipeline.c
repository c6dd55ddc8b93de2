/* SPDX-License-Identifier: MIT */

/* The engine's three entry points are defined here, and write down what they are given. */

#include "session/pipeline.h"
#include "test.h"
#include "util/clock.h"
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
	struct pipeline *pipeline;
	struct target_reader reader;
	const char *command_line; /* with '|' for NUL */
	const char *environment;
	size_t opened;
	char told[512];
	struct sample sample;
	size_t samples;
} test;

int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image)
{
	size_t used = strlen(test.told);

	snprintf(test.told + used, sizeof(test.told) - used, "%s %d<%d %s/%zu %d/%d;",
	         process_state_names[process->state], pid, (int)process->ppid,
	         process->n_command ? process->command[0] : "", process->n_command,
	         (int)process->rank, (int)process->ranks);
	return 0;
}

void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack)
{
	test.sample = *sample;
	test.samples++;
}

void engine_record(struct engine *engine, const struct record *record)
{
}

static int open_proc(struct target_reader *reader, pid_t pid, enum proc_file file)
{
	const char *text = file == PROC_FILE_CMDLINE   ? test.command_line
	                   : file == PROC_FILE_ENVIRON ? test.environment
	                                               : NULL;
	int fd = text ? memfd_create("proc", MFD_CLOEXEC) : -ESRCH;

	test.opened++;
	for (size_t i = 0; text && text[i]; i++)
		ck_assert_int_eq(pwrite(fd, text[i] == '|' ? "" : text + i, 1, i), 1);
	return fd;
}

static int open_mapped(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap)
{
	return -ESRCH;
}

static void set_up(void)
{
	memset(&test, 0, sizeof(test));
	test.reader = (struct target_reader){ .open_proc = open_proc, .open_mapped = open_mapped };
	ck_assert_int_eq(pipeline_new(NULL, &test.reader, &test.pipeline), 0);
}

static void tear_down(void)
{
	pipeline_free(test.pipeline);
}

static void feed_task(enum record_type type, pid_t pid, pid_t ppid, const char *name)
{
	pipeline_feed(test.pipeline, &(struct record){ type, 0, pid, pid,
	                                               .task = { .ppid = ppid, .name = name } });
}

static void feed_sample(pid_t pid, uint64_t time_ns, struct record_sample sample)
{
	pipeline_feed(test.pipeline,
	              &(struct record){ RECORD_SAMPLE, time_ns, pid, pid, .sample = sample });
}

START_TEST(follows_fork_exec_and_exit)
{
	test.command_line = "/bin/sh|-c|solve|";
	feed_task(RECORD_EXEC, 10, 1, "sh");
	test.opened = 0;
	feed_task(RECORD_FORK, 11, 10, NULL);
	ck_assert_uint_eq(test.opened, 0);
	test.command_line = "./solve|";
	test.environment = "PMI_RANK=2|PMI_SIZE=4|";
	feed_task(RECORD_EXEC, 11, 0, "solve");
	pipeline_feed(test.pipeline, &(struct record){ RECORD_EXIT, .pid = 11, .tid = 12 });
	feed_task(RECORD_EXIT, 11, 0, NULL);
	feed_sample(11, NS_PER_MS, (struct record_sample){ .kernel = true });

	ck_assert_str_eq(test.told, "exec 10<1 /bin/sh/3 -1/0;fork 11<10 /bin/sh/3 -1/0;"
	                            "exec 11<10 ./solve/1 2/4;exit 11<10 ./solve/1 2/4;");
	ck_assert_uint_eq(test.samples, 0);
}

START_TEST(a_process_that_has_moved_on_goes_by_its_name)
{
	feed_task(RECORD_EXEC, 10, 1, "gone");
	test.command_line = "python3|train.py|";
	feed_task(RECORD_EXEC, 11, 1, "env");
	ck_assert_str_eq(test.told, "exec 10<1 gone/1 -1/0;exec 11<1 env/1 -1/0;");
}

static const char *const ranks[][2] = {
	{ "SLURM_PROCID=0|SLURM_NTASKS=1|OMPI_COMM_WORLD_RANK=3|OMPI_COMM_WORLD_SIZE=8|", " 3/8;" },
	{ "SLURM_PROCID=5|SLURM_NTASKS=6", " 5/6;" },
	{ "SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_JOB_ID=7", " -1/0;" },
	{ "SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=4294967290|SLURM_STEP_NUM_TASKS=1",
	  " -1/0;" },
	{ "SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=0", " 0/8;" },
	{ "SLURM_PROCID=0|SLURM_NTASKS=8|SLURM_STEP_ID=3|SLURM_STEP_NUM_TASKS=2", " 0/2;" },
	{ "PMIX_RANK=0|", " 0/0;" },
	{ "RANK=1|WORLD_SIZE=2|", " 1/2;" },
	{ "RANK=1|", " -1/0;" },
	{ "MY_PMI_RANK=1|PMI_RANK=x|SLURM_PROCID=99999999999999999999|", " -1/0;" },
};

START_TEST(finds_the_rank)
{
	test.environment = ranks[_i][0];
	feed_task(RECORD_EXEC, 10, 1, "a");
	ck_assert_str_eq(strrchr(test.told, ' '), ranks[_i][1]);
}

START_TEST(a_sample_begins_a_process_and_a_child_inherits_its_code)
{
	struct record_sample sample = { .ip = 0x401234, .period_ns = 500 };
	uint64_t code;

	pipeline_feed(test.pipeline, &(struct record){ RECORD_MMAP, 0, 10, 10,
	                                               .mmap = { 0x400000, 0x500000, 0, true,
	                                                         .path = "/lib/libx.so" } });
	ck_assert_str_eq(test.told, "");
	feed_sample(10, 0, sample);
	ck_assert_str_eq(test.told, "exec 10<0 /0 -1/0;");
	code = test.sample.code;

	feed_task(RECORD_FORK, 11, 10, NULL);
	feed_task(RECORD_EXIT, 10, 0, NULL);
	feed_sample(11, 0, sample);
	ck_assert_str_eq(test.sample.function->name, "libx.so");
	ck_assert_uint_eq(test.sample.code, code);
	ck_assert_uint_eq(code % 4096, 0x234);

	feed_task(RECORD_EXEC, 11, 0, "other");
	feed_sample(11, 0, sample);
	ck_assert_str_eq(test.sample.function->name, "unknown");
}

START_TEST(weighs_event_samples_by_time_but_not_by_sleep)
{
	struct record_sample sample = { .has_address = true, .address = 0x10000, .store = true };

	for (uint64_t i = 0; i < 100; i++)
		feed_sample(10, i * 200 * NS_PER_US, sample);
	ck_assert_uint_eq(test.sample.weight_ns, 200 * NS_PER_US);
	ck_assert(test.sample.accesses[0].precise && test.sample.accesses[0].write);

	pipeline_ignore_addresses(test.pipeline);
	feed_sample(10, 5 * NS_PER_S, sample);
	ck_assert_uint_lt(test.sample.weight_ns, NS_PER_MS);
	ck_assert_uint_eq(test.sample.n_accesses, 0);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, follows_fork_exec_and_exit);
	tcase_add_test(tests, a_process_that_has_moved_on_goes_by_its_name);
	tcase_add_loop_test(tests, finds_the_rank, 0, ELEMENTSOF(ranks));
	tcase_add_test(tests, a_sample_begins_a_process_and_a_child_inherits_its_code);
	tcase_add_test(tests, weighs_event_samples_by_time_but_not_by_sleep);
}
