/* SPDX-License-Identifier: MIT */

/*
 * Each trial runs under a process of its own, the keeper. It begins without children and is a
 * subreaper, so whatever becomes its child was started by the trial, however it daemonised. It
 * signals only its unreaped children and their groups, whose ids cannot have been reused. It also
 * cleans up when phasectl is killed.
 */

#include "forecast/keeper.h"
#include "compat/linux.h"
#include "job/follower.h"
#include "kernel/proc.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/format.h"
#include "util/text.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Between SIGTERM and SIGKILL: mpirun and srun need it to end their remote ranks. */
#define GRACE_MS 2000

struct keeper {
	const struct trial_request *request;
	struct trial_outcome *outcome;
	struct child child;
	struct run run;
	int output[2];
	char last_line[160]; /* of the command's output, to explain a failure */
};

static void prepare_command(const void *context)
{
	const struct keeper *keeper = context;
	const struct job_options *options = keeper->request->options;
	int output_fd = keeper->request->verbose ? STDERR_FILENO : keeper->output[1];

	setsid();
	FOREACH(param, options->params, options->n_params)
		setenv(param->name, param->value, 1);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output_fd, STDOUT_FILENO);
	dup2(output_fd, STDERR_FILENO);
}

static void take_event(void *run, struct event *event)
{
	run_add(run, event);
}

static void read_output(struct keeper *keeper)
{
	char text[16384];
	ssize_t n = read(keeper->output[0], text, sizeof(text) - 1);

	while (n > 0 && strchr(" \r\n", text[n - 1]))
		n--;
	if (n > 0) {
		text[n] = '\0';
		text_copy(keeper->last_line, sizeof(keeper->last_line),
		          strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text);
	}
}

/* Returns the last signal other than SIGCHLD, or 0. */
static int read_signals(int fd)
{
	struct signalfd_siginfo info;
	int number = 0;

	while (read(fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			number = (int)info.ssi_signo;
	return number;
}

static void read_steps(struct keeper *keeper)
{
	const struct run_process *process =
		run_settle(&keeper->run) < 0 ? NULL : run_lead(&keeper->run);
	const struct run_loop *loop = process ? run_process_current_loop(process) : NULL;
	const struct loop_identity *wanted = keeper->request->loop;
	struct trial_outcome *outcome = keeper->outcome;

	if (!loop || loop_identify(process, loop, &outcome->loop) < 0)
		return;
	outcome->is_other_loop = wanted && !loop_is_same(wanted, &outcome->loop);
	trial_read(loop, keeper->request->rival_ns, outcome->is_other_loop, &outcome->reading);
}

/* A run that fails may have been fast for that reason, so its steps do not count. */
static void explain_exit(struct keeper *keeper)
{
	struct trial_outcome *outcome = keeper->outcome;
	const char *colon = *keeper->last_line ? ": " : "";
	siginfo_t info = { 0 };

	waitid(P_PID, keeper->child.pid, &info, WEXITED | WNOWAIT);
	if (info.si_code != CLD_EXITED)
		error_format(&outcome->failure, 0, "%s%s%s", strsignal(info.si_status), colon,
		             keeper->last_line);
	else if (info.si_status != 0)
		error_format(&outcome->failure, 0, "exit status %d%s%s", info.si_status, colon,
		             keeper->last_line);
	else
		error_format(&outcome->failure, 0, "it ended before a loop was found");
	if (info.si_code != CLD_EXITED || info.si_status != 0)
		outcome->reading.step_ns = (struct estimate){ NAN, NAN, NAN };
}

static void watch(struct keeper *keeper, struct follower *follower)
{
	const struct trial_request *request = keeper->request;
	struct trial_outcome *outcome = keeper->outcome;
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + request->timeout_ns, left_ns;

	while ((left_ns = less_by(deadline_ns, clock_ns(CLOCK_MONOTONIC))) > 0) {
		struct pollfd fds[] = {
			{ .fd = follower_fd(follower), .events = POLLIN },
			{ .fd = request->signal_fd, .events = POLLIN },
			{ .fd = keeper->output[0], .events = POLLIN },
		};
		bool exited;

		poll(fds, ELEMENTSOF(fds), (int)(MIN(left_ns, NS_PER_S) / NS_PER_MS) + 1);
		outcome->signal = read_signals(request->signal_fd);
		exited = child_is(&keeper->child, WEXITED);
		read_output(keeper);
		if (!fds[0].revents && !outcome->signal && !exited)
			continue;

		if (outcome->signal || follower_dispatch(follower, &outcome->failure) < 0 ||
		    (exited && follower_finish(follower, &outcome->failure) < 0))
			return;
		read_steps(keeper);
		if (exited)
			explain_exit(keeper);
		if (exited || outcome->reading.enough)
			return;
	}
	error_format(&outcome->failure, 0, "no steps within %s (--timeout)",
	             format_duration(request->timeout_ns).text);
}

static void kill_children(void)
{
	CLEANUP(pids_done) struct pids children = { 0 };

	proc_list_children(getpid(), compat_gettid(), &children);
	FOREACH(pid, children.items, children.count)
		kill(*pid, SIGKILL);
}

static void end_processes(struct keeper *keeper)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + GRACE_MS * NS_PER_MS;
	struct pollfd signals = { .fd = keeper->request->signal_fd, .events = POLLIN };

	kill(-keeper->child.pid, SIGTERM);
	while (!child_is(&keeper->child, WEXITED) && clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
		poll(&signals, 1, GRACE_MS / 100);
		read_signals(signals.fd);
		read_output(keeper);
	}
	kill(-keeper->child.pid, SIGKILL);
	do
		kill_children();
	while (wait(NULL) > 0);
}

static void keep(const struct trial_request *request, struct trial_outcome *outcome)
{
	struct keeper keeper = { .request = request, .outcome = outcome };
	struct child_config child = { request->command, &request->signals, prepare_command,
		                      &keeper };
	struct follower_config config = {
		.socket = request->socket,
		.options = request->options,
		.command = request->command,
		.sink = { take_event, &keeper.run },
	};
	struct follower *follower;
	int r;

	r = pipe2(keeper.output, O_CLOEXEC) < 0 ? -errno : child_fork(&child, &keeper.child);
	if (r < 0) {
		error_format(&outcome->failure, r, "cannot start a process: %m");
		return;
	}
	fcntl(keeper.output[0], F_SETFL, O_NONBLOCK);
	config.pid = keeper.child.pid;
	if (follower_new(&config, &follower, &outcome->failure) < 0) {
		child_done(&keeper.child);
		return;
	}

	outcome->fatal = false;
	if (child_release(&keeper.child, request->command[0], &outcome->failure) != 0)
		return;
	watch(&keeper, follower);
	follower_free(follower);
	end_processes(&keeper);
}

void keeper_run(const struct trial_request *request, struct trial_outcome *ret)
{
	struct trial_outcome *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
	                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct pollfd signals = { .fd = request->signal_fd, .events = POLLIN };
	int interruption = 0;
	pid_t pid;

	*ret = (struct trial_outcome){
		.reading.step_ns = { NAN, NAN, NAN },
		.failure = { "the trial's keeper could not start, or was killed" },
		.fatal = true,
	};
	if (shared == MAP_FAILED)
		return;

	*shared = *ret;
	pid = fork();
	if (pid == 0) {
		setpgid(0, 0); /* a SIGKILL to the group of phasectl must not orphan the trial */
		prctl(PR_SET_CHILD_SUBREAPER, 1);
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		keep(request, shared);
		_exit(EXIT_SUCCESS);
	}
	while (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
		poll(&signals, 1, -1);
		interruption = read_signals(signals.fd) ?: interruption;
		if (interruption)
			kill(pid, SIGTERM);
	}
	*ret = *shared;
	ret->signal = interruption ?: ret->signal;
	munmap(shared, sizeof(*shared));
}
