/* SPDX-License-Identifier: MIT */

/*
 * Opening a handle can wait for ever: on a lock that the target holds, or on a filesystem that it
 * serves. So each job has a thread for it, which shares nothing with the main loop but its atomics.
 *
 * A task is checked before and after its handle is opened, through one descriptor of /proc/TID.
 * If it died, its number was reused or it gained privilege in between, the handle is dropped.
 */

#include "gate.h"
#include "borrow.h"
#include "kernel/opener.h"
#include "kernel/proc.h"
#include "packet.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define ANCESTORS_MAX 256 /* bounds a walk that the reuse of pids could lead in a circle */

struct gate {
	struct clearance clearance;
	struct opener *opener;
	uint64_t first_start; /* in nanoseconds since boot */
	uint64_t born_by_ns;
	int socket_fd;
	int pidfd;
	int done_fd;
	pthread_t thread;
	_Atomic uint64_t charged_ns;
	atomic_bool queued;
	atomic_bool done;
};

/* 0 for a process that is gone. */
static uint64_t start_time(pid_t pid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, 0, &stat) < 0 ? 0 : stat.born_ns;
}

static bool is_descendant(const struct gate *gate, pid_t pid)
{
	for (int i = 0; pid > 0 && i < ANCESTORS_MAX; i++, pid = identity_parent(pid))
		if (pid == gate->clearance.first.pid)
			return pidfd_is_alive(gate->pidfd);
	return false;
}

/* It may be raised at any time. A kernel without Yama has no such file. */
static int ptrace_scope(void)
{
	char text[16];
	ssize_t n =
		file_read_text(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof(text));

	if (n < 0)
		return n == -ENOENT ? 0 : INT_MAX;
	return (int)strtol(text, NULL, 10);
}

/* An orphan's descent cannot be proved. It passes if it is young enough and within the clearance.
 */
static int gate_check(const struct gate *gate, int task_fd, const struct handle_request *request)
{
	pid_t pid = request->pid;
	struct identity task;
	bool descendant;
	int r;

	r = identity_read(task_fd, &task);
	if (r < 0)
		return r == -ENOTSUP ? -EACCES : r;
	if (task.pid != pid || gate->first_start > gate->born_by_ns)
		return -ESRCH;

	descendant = is_descendant(gate, pid);
	if (!descendant) {
		uint64_t start = start_time(pid);

		if (start == 0 || pid == gate->clearance.first.pid)
			return -ESRCH;
		if (start < gate->first_start)
			return -EACCES;
	}
	if (access_admits(&gate->clearance, &task, descendant)) {
		bool memory = (request->kind == HANDLE_PROC && request->file == PROC_FILE_MEM) ||
		              (request->kind == HANDLE_THREADS && request->wants & THREADS_CALLS);

		/* Not -EACCES, as the task stays in the job. */
		return !memory || access_grants_memory(&gate->clearance, &task, ptrace_scope())
		               ? 0
		               : -EPERM;
	}

	/* A task that loses its memory while it is read looks undumpable. */
	return identity_read(task_fd, &task) == -ESRCH ? -ESRCH : -EACCES;
}

/*
 * Loading BPF takes some 10 MiB for a moment, and calibration wants a quiet core, so the gates of
 * the whole daemon take turns. No target can prolong a turn: the request names none.
 */
static int gate_open_sources(struct gate *gate, const struct handle_request *request,
                             struct handle_reply *reply)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	struct handle_provider *provider = opener_provider(gate->opener);
	struct pollfd hangup = { .fd = gate->socket_fd };
	int r;

	gate->queued = true;
	pthread_mutex_lock(&turn);
	r = poll(&hangup, 1, 0) > 0 ? -EPIPE : provider->open(provider, request, reply);
	pthread_mutex_unlock(&turn);
	gate->queued = false;
	return r;
}

/* Credentials belong to threads, so the check must be of the very task that the opener uses. */
static bool names_thread(enum handle_kind kind)
{
	return kind == HANDLE_CLOCK || kind == HANDLE_SAMPLER || kind == HANDLE_MAPPINGS ||
	       kind == HANDLE_MARKER;
}

struct lookup {
	struct borrower borrower;
	struct handle_provider *provider;
	const struct handle_request *request;
	struct handle_reply *reply;
};

static int look_up(struct borrower *borrower)
{
	struct lookup *lookup = CONTAINER_OF(borrower, struct lookup, borrower);

	return lookup->provider->open(lookup->provider, lookup->request, lookup->reply);
}

/* The target chooses the names of its debug files, where their links lead, and its threads' ids. */
static int gate_open_checked(struct gate *gate, int task_fd, const struct handle_request *request,
                             struct handle_reply *reply)
{
	struct lookup lookup = {
		{ .call = look_up }, opener_provider(gate->opener), request, reply
	};
	int r;

	if (request->kind != HANDLE_DEBUG_FILES && request->kind != HANDLE_THREADS)
		return look_up(&lookup.borrower);

	r = borrow_rights(task_fd, &lookup.borrower);
	gate_charge(gate, lookup.borrower.cpu_ns);
	return r;
}

static int gate_open(struct gate *gate, struct handle_request *request, struct handle_reply *reply)
{
	CLEANUP(closep) int task_fd = -1;
	int r;

	if (request->kind == HANDLE_COST)
		return 0;
	if (request->kind == HANDLE_SOURCES || request->kind == HANDLE_STEP_DOWN)
		return gate_open_sources(gate, request, reply);

	if (!names_thread(request->kind))
		request->tid = proc_live_thread(request->pid);
	task_fd = identity_open(request->tid);
	r = task_fd < 0 ? task_fd : gate_check(gate, task_fd, request);
	if (r >= 0)
		r = gate_open_checked(gate, task_fd, request, reply);
	if (r < 0)
		return r;

	r = gate_check(gate, task_fd, request);
	if (r < 0) {
		handle_reply_done(reply);
		*reply = (struct handle_reply){ 0 };
		if (request->kind == HANDLE_FOLLOW || r == -EACCES)
			opener_forget(gate->opener, request->pid);
	}
	return r;
}

/* recv() takes no descriptors, so the kernel drops any that a worker sends. */
static int gate_serve(struct gate *gate)
{
	struct handle_request request;
	struct gate_reply reply;
	int r;

	if (TEMP_FAILURE_RETRY(recv(gate->socket_fd, &request, sizeof(request), MSG_TRUNC)) !=
	    sizeof(request))
		return -EPIPE;

	memset(&reply, 0, sizeof(reply)); /* the padding too */
	reply.result = gate_open(gate, &request, &reply.handles);
	reply.handles.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + gate->charged_ns;
	r = packet_send(gate->socket_fd, &reply, sizeof(reply), reply.handles.fds,
	                reply.handles.n_fds);
	handle_reply_done(&reply.handles);
	return r;
}

static void *gate_run(void *context)
{
	struct gate *gate = context;

	gate->first_start = start_time(gate->clearance.first.pid);
	while (gate_serve(gate) >= 0)
		;
	gate_close(gate);
	opener_free(TAKE_PTR(gate->opener));
	gate->done = true;
	eventfd_write(gate->done_fd, 1);
	return NULL;
}

static void gate_release(struct gate *gate)
{
	opener_free(gate->opener);
	closep(&gate->socket_fd);
	closep(&gate->pidfd);
	free(gate);
}
DEFINE_CLEANUP(struct gate *, gate_release);

int gate_new(const struct gate_config *config, struct gate **ret)
{
	CLEANUP(gate_releasep) struct gate *gate = malloc(sizeof(*gate));
	CLEANUP(closep) int worker_fd = -1;
	int pair[2], r;

	if (!gate)
		return -ENOMEM;
	*gate = (struct gate){
		.clearance = config->clearance,
		.opener = opener_new(&config->options),
		.born_by_ns = config->born_by_ns,
		.socket_fd = -1,
		.pidfd = fcntl(config->pidfd, F_DUPFD_CLOEXEC, 0),
		.done_fd = config->done_fd,
	};
	if (!gate->opener || gate->pidfd < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	gate->socket_fd = pair[0];
	worker_fd = pair[1];

	r = opener_share_quota(gate->opener, config->quota);
	if (r < 0)
		return r;
	r = pthread_create(&gate->thread, NULL, gate_run, gate);
	if (r != 0)
		return -r;
	*ret = TAKE_PTR(gate);
	return TAKE_FD(worker_fd);
}

void gate_close(struct gate *gate)
{
	shutdown(gate->socket_fd, SHUT_RDWR);
}

void gate_charge(struct gate *gate, uint64_t cpu_ns)
{
	gate->charged_ns += cpu_ns;
}

bool gate_is_queued(const struct gate *gate)
{
	return gate->queued;
}

bool gate_is_done(const struct gate *gate)
{
	return gate->done;
}

void gate_free(struct gate *gate)
{
	struct timespec deadline = { .tv_sec = (time_t)(clock_ns(CLOCK_REALTIME) / NS_PER_S) + 2 };

	if (!gate)
		return;
	gate_close(gate);
	if (pthread_timedjoin_np(gate->thread, NULL, gate->done ? NULL : &deadline) == 0)
		gate_release(gate);
}
