/* SPDX-License-Identifier: MIT */

/*
 * Runs beside the tasks of one step on one node, as their user: see protocol.h. It has the daemon
 * attach them, and stores their events in one log. Whatever fails here, the tasks go on.
 */

#include "compat/linux.h"
#include "deadline.h"
#include "farewell.h"
#include "insight/digest.h"
#include "log/writer.h"
#include "protocol.h"
#include "say.h"
#include "task.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/parse.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* It shares the job's cores, so it takes events in lots. An exec is waited for more keenly. */
#define TICK_MS 100
#define EAGER_MS 5

/* Once the tasks have exited: for their jobs to end by themselves, and to end at all. */
#define EXIT_NS (300 * NS_PER_MS)
#define END_NS NS_PER_S

/* For the other steps of a job that was killed, which end at the same time. */
#define OTHERS_MS 1000

#define SUMMARY_NS (1500 * NS_PER_MS)

struct companion {
	char **arguments;
	const char *node;
	struct task_config config;
	struct task *tasks;
	size_t n_tasks;
	size_t capacity;
	bool complained;
	bool killed; /* its first task was */

	struct log_writer writer;
	uint64_t flush_ns;

	/* These follow the first task, on the step's first node. */
	struct deadline deadline;
	struct digest digest;
};

static bool has_role(const struct companion *companion, const char *role)
{
	return strstr(companion->arguments[ARGUMENT_ROLES], role);
}

/* In a folder that others may write to, one of that name could be theirs. */
static int open_file(const struct companion *companion, const char *suffix)
{
	CLEANUP(closep)
	int folder_fd =
		folder_open(AT_FDCWD, companion->arguments[ARGUMENT_FOLDER], 0777, O_NOFOLLOW);
	char name[NAME_MAX + 1];
	struct stat status;
	int fd;

	if (folder_fd < 0)
		return folder_fd;
	if (fstat(folder_fd, &status) == 0 && status.st_uid != geteuid())
		return -EEXIST;
	snprintf(name, sizeof(name), "%s-%s%s", companion->arguments[ARGUMENT_STEP],
	         companion->node, suffix);
	fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
	return fd < 0 ? -errno : fd;
}

static void complain_of_log(const struct companion *companion, int code)
{
	say("cannot write in %s on %s: %s; the log ends here, and the job goes on",
	    companion->arguments[ARGUMENT_FOLDER], companion->node, strerror(-code));
}

/* Not before there is something to store. A job that was requeued adds to its logs. */
static void open_files(struct companion *companion)
{
	int fd = open_file(companion, LOG_SUFFIX);

	if (fd < 0) {
		companion->writer.failure = fd;
		complain_of_log(companion, fd);
		return;
	}
	log_writer_init(&companion->writer, fd);
	if (has_role(companion, ROLE_FIRST))
		companion->digest.fd = open_file(companion, DIGEST_SUFFIX);
}

static void store(void *context, struct event *event)
{
	struct companion *companion = context;

	if (companion->writer.fd < 0 && !companion->writer.failure)
		open_files(companion);
	log_writer_take(&companion->writer, event);
	if (companion->digest.fd >= 0 && streq(event->job_id, companion->tasks->thinner.job_id))
		digest_add(&companion->digest, event);
}

static void take_of_first(void *context, struct event *event)
{
	struct companion *companion = context;

	deadline_add(&companion->deadline, event);
	if (event->type == EVENT_END && event->end.ending)
		companion->killed = event->end.ending->signal != 0;
}

static void flush(struct companion *companion)
{
	int r;

	FOREACH(task, companion->tasks, companion->n_tasks)
		thinner_flush(&task->thinner);
	r = log_writer_flush(&companion->writer);
	if (r < 0)
		complain_of_log(companion, r);
	companion->flush_ns = clock_ns(CLOCK_MONOTONIC) + (LOG_FLUSH_MS - TICK_MS) * NS_PER_MS;
}

/* Returns false once all have exited. */
static bool take_tasks(struct companion *companion)
{
	ssize_t n;
	pid_t pid;

	while ((n = read(COMPANION_FD, &pid, sizeof(pid))) == sizeof(pid)) {
		if (ARRAY_RESERVE(companion->tasks, companion->capacity, companion->n_tasks + 1) <
		    0)
			continue;
		companion->tasks[companion->n_tasks++] = (struct task){ .pid = pid };
		if (companion->n_tasks == 1 && has_role(companion, ROLE_FIRST))
			companion->tasks->all = (struct event_sink){ take_of_first, companion };
	}
	return n < 0 && errno == EAGAIN;
}

/* Returns whether any stream has begun and not ended. */
static bool advance(struct companion *companion)
{
	struct error error;
	bool open = false;

	FOREACH(task, companion->tasks, companion->n_tasks) {
		if (task_advance(task, &companion->config, &error) < 0 && !companion->complained &&
		    has_role(companion, ROLE_ASKED)) {
			companion->complained = true;
			say("on %s the job goes on unwatched for now: %s", companion->node,
			    error.message);
		}
		open |= task->client && task->started;
	}
	return open;
}

static bool awaits_exec(const struct companion *companion)
{
	FOREACH(task, companion->tasks, companion->n_tasks)
		if (!task->client && task->retry_ns == 0)
			return true;
	return false;
}

static void follow(struct companion *companion)
{
	while (take_tasks(companion)) {
		advance(companion);
		if (clock_ns(CLOCK_MONOTONIC) >= companion->flush_ns)
			flush(companion);
		if (has_role(companion, ROLE_FIRST))
			deadline_tick(&companion->deadline);
		poll(&(struct pollfd){ .fd = COMPANION_FD, .events = POLLIN }, 1,
		     awaits_exec(companion) ? EAGER_MS : TICK_MS);
	}
}

static void drain(struct companion *companion, uint64_t until_ns)
{
	while (advance(companion) && clock_ns(CLOCK_MONOTONIC) < until_ns)
		poll(NULL, 0, EAGER_MS);
}

static void finish(struct companion *companion)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	drain(companion, now_ns + EXIT_NS);
	FOREACH(task, companion->tasks, companion->n_tasks)
		task_detach(task, &companion->config);
	drain(companion, now_ns + END_NS);
	flush(companion);
	if (companion->digest.fd >= 0)
		digest_write(&companion->digest);
	closep(&companion->writer.fd);

	if (!has_role(companion, ROLE_SUMMARY) ||
	    access(companion->arguments[ARGUMENT_FOLDER], R_OK) < 0)
		return;
	poll(NULL, 0, companion->killed ? OTHERS_MS : 0);
	farewell_say(companion->arguments[ARGUMENT_FOLDER], clock_ns(CLOCK_MONOTONIC) + SUMMARY_NS,
	             &companion->digest);
}

/* It was born on the cores of one task, and with the limits of slurmstepd. */
static void prepare_process(void)
{
	struct rlimit files;
	cpu_set_t all;

	compat_close_from(COMPANION_FD + 1);
	setlocale(LC_CTYPE, "");
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static void companion_init(struct companion *companion, char **arguments)
{
	struct job_options *options = &companion->config.options;
	struct deadline *deadline = &companion->deadline;

	*companion = (struct companion){
		.arguments = arguments,
		.node = getenv("SLURMD_NODENAME") ?: "node",
		.config = { arguments[ARGUMENT_SOCKET], .stored = { store, companion } },
		.writer.fd = -1,
		.deadline = { arguments[ARGUMENT_JOB], .step = arguments[ARGUMENT_STEP] },
	};
	digest_init(&companion->digest, -1);
	parse_count(arguments[ARGUMENT_JOB], &options->slurm_job);
	text_copy(options->slurm_step, sizeof(options->slurm_step), arguments[ARGUMENT_STEP]);
	text_copy(options->slurm_name, sizeof(options->slurm_name), getenv("SLURM_JOB_NAME"));
	text_printable(options->slurm_name);
	if (!has_role(companion, ROLE_FIRST))
		return;

	notice_parse(arguments[ARGUMENT_SIGNAL], &deadline->notice);
	deadline_init(deadline);
	options->slurm_limit_ns = deadline->limit_ns == UINT64_MAX ? 0 : deadline->limit_ns;
}

static void companion_done(struct companion *companion)
{
	FOREACH(task, companion->tasks, companion->n_tasks)
		task_done(task);
	free(companion->tasks);
	event_parser_done(&companion->config.parser);
	log_writer_done(&companion->writer);
	deadline_done(&companion->deadline);
	digest_done(&companion->digest);
}

int main(int argc, char **argv)
{
	struct companion companion;

	if (argc != ARGUMENTS || fcntl(COMPANION_FD, F_SETFD, FD_CLOEXEC) < 0) {
		say(COMPANION_NAME " is started by Slurm, not by hand; see 'man phased-slurm'");
		return EXIT_FAILURE;
	}
	prepare_process();
	companion_init(&companion, argv);
	follow(&companion);
	finish(&companion);
	companion_done(&companion);
	return EXIT_SUCCESS;
}
