/* SPDX-License-Identifier: MIT */
#include "cli.h"
#include "job/follower.h"
#include "job/log.h"
#include "job/options.h"
#include "job/relay.h"
#include "util/clock.h"
#include "util/fd.h"
#include "view/brief.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

/* Once the command has ended, a reader that takes nothing for so long is not waited for. */
#define READER_PATIENCE_MS 1000

struct request {
	struct job_options options;
	const char *socket;
	const char *log;
	const char *recording;
	char **command;
	bool json;
	bool quiet;
};

static int help(void)
{
	printf("Usage: phasectl run [OPTIONS] [-o LOG] -- COMMAND [ARGUMENT...]\n\n"
	       "Start a command and follow it and its descendants. It keeps its streams, signals\n"
	       "and exit status. A summary goes to standard error.\n\n"
	       "Options:\n"
	       "  -o, --output LOG    write the events there; %%h is the host, %%p the pid, %%r the rank\n"
	       "  --record FILE       keep what was sampled, for 'phasectl analyze' or a bug report\n"
	       "  -q, --quiet         print no summary\n"
	       "  --json              print the summary as JSON\n"
	       "  -h, --help          print this\n\n"
	       "%s\n\n"
	       "Exit status: the command's; 125 if it could not be followed, and so was not started;\n"
	       "126 if it cannot be executed; 127 if it was not found; 2 for a wrong option.\n",
	       job_options_help);
	return EXIT_SUCCESS;
}

/* Opens /dev/null in place of closed streams, for us alone, so that no log takes their number. */
static void fill_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	closep(&fd);
}

/* The other end of a pipe must see it when the command closes its input or output. */
static void leave_streams(void)
{
	CLEANUP(closep) int fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
}

/* Opening a FIFO waits for its reader, and the user must be able to interrupt that. */
static int open_log(struct job_log *log, const char *pattern, pid_t pid, const struct relay *relay,
                    struct error *error)
{
	sigset_t taken;
	int r;

	sigprocmask(SIG_SETMASK, &relay->inherited.mask, &taken);
	r = job_log_open(log, pattern, pid, error);
	sigprocmask(SIG_SETMASK, &taken, NULL);
	return r;
}

static void flush(struct job_log *log)
{
	struct error error;

	if (job_log_flush(log, &error) < 0)
		cli_warn("%s; it ends here, and the command is not affected", error.message);
}

/* Nothing that goes wrong from here on may touch the command. */
static void follow(struct child *child, struct relay *relay, struct follower *follower,
                   struct job_log *log, struct job_log *recording)
{
	struct error error;

	for (bool exited = false; !exited;) {
		exited = child_is(child, WEXITED);
		if (follower_dispatch(follower, &error) < 0 ||
		    (exited && follower_finish(follower, &error) < 0))
			cli_warn("%s; the events end here, and the command is not affected",
			         error.message);
		flush(log);
		flush(recording);

		struct pollfd fds[] = {
			{ .fd = relay->signal_fd, .events = POLLIN },
			{ .fd = follower_fd(follower), .events = POLLIN },
			{ .fd = job_log_fd(log), .events = POLLOUT },
		};

		if (!exited && poll(fds, ELEMENTSOF(fds), -1) > 0 && fds[0].revents)
			relay_dispatch(relay, child);
	}
}

/* Returns whether a stream can be written to. It heeds signals, as a blocked write would not. */
static bool await_reader(struct child *child, struct relay *relay, int fd, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLOUT },
		{ .fd = relay->signal_fd, .events = POLLIN },
	};

	while (poll(fds, ELEMENTSOF(fds), relay->told_to_end ? READER_PATIENCE_MS : timeout_ms) >
	               0 &&
	       fds[1].revents)
		relay_dispatch(relay, child);
	return fds[0].revents;
}

static int finish_log(struct child *child, struct relay *relay, struct job_log *log,
                      struct error *error)
{
	uint64_t end_ns = UINT64_MAX;
	int r = 0;

	while (r == 0 && job_log_fd(log) >= 0 && clock_ns(CLOCK_MONOTONIC) < end_ns &&
	       await_reader(child, relay, job_log_fd(log), READER_PATIENCE_MS)) {
		r = job_log_flush(log, error);
		if (relay->told_to_end)
			end_ns = MIN(end_ns,
			             clock_ns(CLOCK_MONOTONIC) + READER_PATIENCE_MS * NS_PER_MS);
	}
	if (job_log_fd(log) < 0)
		return r;
	if (relay->told_to_end)
		return error_set(error, -EINTR,
		                 "the log %s lacks its end, which its reader did not take in time",
		                 log->path);
	return job_log_hand_over(log, error);
}

struct onlooker {
	struct brief brief;
	bool told_of_slurm;
};

static void onlooker_done(struct onlooker *onlooker)
{
	brief_done(&onlooker->brief);
}

static void take_event(void *context, struct event *event)
{
	struct onlooker *onlooker = context;
	const char *name = event->type == EVENT_PROCESS && event->process.n_command > 0
	                           ? basename(event->process.command[0])
	                           : "";

	brief_take(&onlooker->brief, event);
	if (onlooker->told_of_slurm || !(streq(name, "srun") || streq(name, "sbatch")))
		return;
	onlooker->told_of_slurm = true;
	cli_warn(
		"the tasks of %s are started by Slurm, so they are not followed; use '%s --phased', or 'srun phasectl run -o LOG.%%r -- PROGRAM'",
		name, name);
}

/* Returns a wait status. */
static int run(const struct request *request)
{
	const int not_started = W_EXITCODE(EXIT_NOT_STARTED, 0);
	CLEANUP(relay_done) struct relay relay = RELAY_NONE;
	CLEANUP(child_done) struct child child = CHILD_NONE;
	CLEANUP(job_log_done) struct job_log log = JOB_LOG_NONE;
	CLEANUP(job_log_done) struct job_log recording = JOB_RECORDING_NONE;
	CLEANUP(onlooker_done) struct onlooker onlooker = { .brief = BRIEF_EMPTY };
	CLEANUP(follower_freep) struct follower *follower = NULL;
	struct child_config config = { .command = request->command, .signals = &relay.inherited };
	struct error error;
	int r;

	fill_closed_streams();
	if ((r = relay_init(&relay)) < 0 || (r = child_fork(&config, &child)) < 0 ||
	    (r = relay_start(&relay, request->command)) < 0) {
		cli_warn("cannot start a process: %s", strerror(-r));
		return not_started;
	}

	struct follower_config wanted = {
		.socket = request->socket,
		.options = &request->options,
		.pid = child.pid,
		.command = request->command,
		.sink = { take_event, &onlooker },
		.log = &log,
		.recording = request->recording ? &recording.lines : NULL,
	};

	if ((request->log && open_log(&log, request->log, child.pid, &relay, &error) < 0) ||
	    (request->recording &&
	     open_log(&recording, request->recording, child.pid, &relay, &error) < 0) ||
	    follower_new(&wanted, &follower, &error) < 0) {
		cli_warn("%s", error.message);
		return not_started;
	}

	r = child_release(&child, request->command[0], &error);
	if (r != 0) {
		cli_warn("%s", error.message);
		return W_EXITCODE(r, 0);
	}

	leave_streams();
	follow(&child, &relay, follower, &log, &recording);
	follower_free(TAKE_PTR(follower));

	r = finish_log(&child, &relay, &log, &error);
	if ((r == 0 && request->quiet) || !await_reader(&child, &relay, STDERR_FILENO, -1))
		return child_reap(&child);
	if (r < 0)
		cli_warn("%s", error.message);
	if (!request->quiet)
		brief_print(&onlooker.brief, &request->options,
		            log.output.fd >= 0 ? log.path : NULL, request->json);
	return child_reap(&child);
}

int command_run(const struct cli *cli, int argc, char **argv)
{
	static const struct option options[] = {
		JOB_LONG_OPTIONS,
		{ "output", required_argument, NULL, 'o' },
		{ "record", required_argument, NULL, 'r' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .socket = cli->socket, .json = cli->json };

	for (int c; (c = getopt_long(argc, argv, "+:o:qh", options, NULL)) != -1;) {
		switch (c) {
		case 'o':
			request.log = optarg;
			break;
		case 'r':
			request.recording = optarg;
			break;
		case 'q':
			request.quiet = true;
			break;
		case 'j':
			request.json = true;
			break;
		case 'h':
			return help();
		default:
			if (job_option_parse("run", c, argv, &request.options) != 0)
				return EXIT_USAGE;
		}
	}
	if (optind == argc)
		return cli_usage("run", "a command to run is needed");

	if (request.log && streq(request.log, request.recording))
		return cli_usage("run", "the log and the recording need different names");

	request.command = argv + optind;
	return relay_exit(run(&request));
}
