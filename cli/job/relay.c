/* SPDX-License-Identifier: MIT */

/*
 * The command stays in our process group, so that it keeps its terminal. A signal to the group, or
 * to every task of a batch job, then reaches it by itself, and one to our pid must be passed on.
 * Nothing in a siginfo tells the two apart. So a witness, an idle process of the same group, blocks
 * every signal: what it also got from the same sender was not meant for us alone.
 */

#include "job/relay.h"
#include "compat/linux.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"

/* Slurm and systemd signal a job's processes one by one, so the witness's turn may come later. */
#define WITNESS_GRACE_NS (20 * NS_PER_MS)
#define WITNESS_PATIENCE_MS 500

int relay_init(struct relay *relay)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE };
	sigset_t signals;

	sigfillset(&signals);
	FOREACH(fault, faults, ELEMENTSOF(faults))
		sigdelset(&signals, *fault);
	relay->signal_fd = child_take_signals(&signals, &relay->inherited);
	return MIN(relay->signal_fd, 0);
}

/* Consumes a blocked signal. Returns its sender, which is 0 for the kernel, or -1 for no signal. */
static pid_t take_pending(int number, uint64_t wait_ns)
{
	struct timespec timeout = { .tv_nsec = (long)wait_ns };
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return sigtimedwait(&set, &info, &timeout) < 0 ? -1 : info.si_pid;
}

/* Under our name, `pkill phasectl` would hit it too, and pass for a signal to the group. */
static void witness_rename(char **argv)
{
	char *first = program_invocation_name, *end = first;

	for (; *argv; argv++)
		end = MAX(end, *argv + strlen(*argv));
	memset(first, 0, end - first);
	text_copy(first, end - first, WITNESS_NAME);
	prctl(PR_SET_NAME, WITNESS_NAME);
}

_Noreturn static void witness_main(int fd, char **argv)
{
	int number;

	witness_rename(argv);
	dup2(fd, STDIN_FILENO);
	compat_close_from(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &number, sizeof(number)) == sizeof(number)) {
		pid_t sender = take_pending(number, WITNESS_GRACE_NS);

		send(STDIN_FILENO, &sender, sizeof(sender), MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

int relay_start(struct relay *relay, char **argv)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	CLEANUP(closep) int theirs = pair[1];

	relay->witness_fd = pair[0];
	relay->witness = fork();
	if (relay->witness == 0)
		witness_main(theirs, argv);
	return relay->witness < 0 ? -errno : 0;
}

void relay_done(struct relay *relay)
{
	closep(&relay->signal_fd);
	closep(&relay->witness_fd);
	if (relay->witness > 0) {
		kill(relay->witness, SIGKILL);
		waitpid(relay->witness, NULL, 0);
	}
	relay->witness = 0;
}

static pid_t witness_ask(const struct relay *relay, int number)
{
	struct pollfd reply = { .fd = relay->witness_fd, .events = POLLIN };
	pid_t sender;

	if (send(reply.fd, &number, sizeof(number), MSG_NOSIGNAL) < 0)
		return -1;
	/* The group may have been stopped, and only we continued. */
	while (poll(&reply, 1, WITNESS_PATIENCE_MS) == 0)
		kill(relay->witness, SIGCONT);
	return read(reply.fd, &sender, sizeof(sender)) == sizeof(sender) ? sender : -1;
}

static bool reached_child(const struct relay *relay, const struct signalfd_siginfo *info,
                          pid_t child)
{
	int number = (int)info->ssi_signo;

	if (witness_ask(relay, number) != (pid_t)info->ssi_pid || getpgid(child) != getpgrp())
		return false;

	/* Standard signals do not queue: the witness may have seen one where we see two. */
	while (number < SIGRTMIN && take_pending(number, 0) >= 0)
		witness_ask(relay, number);
	return true;
}

/* Lets a signal's default action happen to us. Returns if that is to stop, or to do nothing. */
static void suffer(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void relay_dispatch(struct relay *relay, const struct child *child)
{
	struct signalfd_siginfo info;

	while (read(relay->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		/* SIGPIPE and SIGXFSZ from our own writes name us as their sender. */
		if (number == SIGCHLD || (pid_t)info.ssi_pid == getpid())
			continue;
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
			relay->stop_signal = number;
		if (number == SIGCONT)
			relay->stop_signal = 0;
		if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT)
			relay->told_to_end = true;

		if (reached_child(relay, &info, child->pid) || (pid_t)info.ssi_pid == child->pid)
			continue;
		if (info.ssi_code == SI_QUEUE)
			sigqueue(child->pid, number,
			         (union sigval){ .sival_ptr = (void *)(uintptr_t)info.ssi_ptr });
		else
			kill(child->pid, number);
	}

	/* The shell waits for us to stop. If only the command was stopped, we stay and report it.
	 */
	if (relay->stop_signal && child_is(child, WSTOPPED)) {
		suffer(relay->stop_signal);
		relay->stop_signal = 0;
	}
}

int relay_exit(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);

	prctl(PR_SET_DUMPABLE, 0); /* our core would replace the command's */
	suffer(WTERMSIG(wait_status));
	return 128 + WTERMSIG(wait_status); /* pid 1 is immune to its own signals */
}
