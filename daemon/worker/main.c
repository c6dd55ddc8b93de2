/* SPDX-License-Identifier: MIT */
#include "compat/linux.h"
#include "event/write.h"
#include "gate.h"
#include "log.h"
#include "packet.h"
#include "session/session.h"
#include "util/clock.h"
#include "worker/sandbox.h"
#include "worker/worker.h"
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct worker {
	struct handle_provider provider;
	int gate_fd;
	struct buffer events; /* all that one dispatch emits goes in one message, where it fits */
	uint64_t sent_ns;
};

/* If the broker is gone, the next poll says so. */
static void worker_send(struct worker *worker, const char *text, size_t size)
{
	TEMP_FAILURE_RETRY(send(PROGRAM_FD, text, size, MSG_NOSIGNAL));
	worker->sent_ns = clock_ns(CLOCK_MONOTONIC);
}

static void worker_flush(struct worker *worker, size_t size)
{
	if (size > 0)
		worker_send(worker, worker->events.data, size);
	else if (clock_ns(CLOCK_MONOTONIC) - worker->sent_ns >= NS_PER_S)
		worker_send(worker, &(char){ WORKER_ALIVE }, 1);
	buffer_consume(&worker->events, size);
}

static void on_event(void *context, struct event *event)
{
	struct worker *worker = context;
	size_t earlier = worker->events.size;

	if (event_write(event, &worker->events) >= 0 && worker->events.size > EVENT_SIZE_MAX)
		worker_flush(worker, earlier);
}

static int ask_gate(struct handle_provider *provider, const struct handle_request *request,
                    struct handle_reply *ret)
{
	struct worker *worker = CONTAINER_OF(provider, struct worker, provider);
	int fds[HANDLE_FDS_MAX];
	struct gate_reply reply;
	int r;

	if (TEMP_FAILURE_RETRY(send(worker->gate_fd, request, sizeof(*request), MSG_NOSIGNAL)) < 0)
		return -errno;
	r = packet_receive(worker->gate_fd, &reply, sizeof(reply), fds);
	if (r < 0)
		return r;

	/* Many requests in one dispatch are progress, and no hang. */
	worker_flush(worker, 0);

	*ret = reply.handles;
	ret->n_fds = r;
	memcpy(ret->fds, fds, r * sizeof(*fds));
	return reply.result;
}

static int worker_fail(struct worker *worker, int code, const struct error *error)
{
	char text[sizeof(error->message) + 16];

	worker_send(worker, text,
	            snprintf(text, sizeof(text), "%c%d %s", WORKER_FAILED, -code, error->message));
	return EXIT_SUCCESS;
}

static int worker_run(struct worker *worker, struct session *session)
{
	struct pollfd fds[] = {
		{ .fd = PROGRAM_FD, .events = POLLIN },
		{ .fd = session_fd(session), .events = POLLIN },
	};

	for (;;) {
		char reason[32] = "";

		worker_flush(worker, worker->events.size);
		if (session_finished(session))
			return EXIT_SUCCESS;
		if (TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds), -1)) < 0)
			return EXIT_FAILURE;

		if (!fds[0].revents)
			session_dispatch(session);
		else if (recv(PROGRAM_FD, reason, sizeof(reason) - 1, 0) <= 0)
			return EXIT_FAILURE;
		else if (*reason == WORKER_STACKS)
			session_ask_stacks(session);
		else
			session_stop(session, reason);
	}
}

static int worker_main(void)
{
	struct worker worker = { .provider.open = ask_gate };
	CLEANUP(session_freep) struct session *session = NULL;
	struct worker_setup setup;
	int fds[HANDLE_FDS_MAX];
	struct error error;
	int r;

	prctl(PR_SET_NAME, WORKER_NAME);
	compat_close_from(PROGRAM_FD + 1);
	if (packet_receive(PROGRAM_FD, &setup, sizeof(setup), fds) != 1) {
		log_line(LOG_ERR, WORKER_NAME " is started by phased(8), not by hand");
		return EXIT_FAILURE;
	}
	worker.gate_fd = fds[0];

	r = sandbox_enter(&setup, &error);
	if (r < 0)
		return worker_fail(&worker, r, &error);

	r = session_new(
		&(struct session_config){
			.options = &setup.options,
			.job_id = setup.job_id,
			.pid = setup.pid,
			.provider = &worker.provider,
			.sink = { on_event, &worker },
		},
		&session, &error);
	return r < 0 ? worker_fail(&worker, r, &error) : worker_run(&worker, session);
}

/* Without exit handlers: LeakSanitizer's needs ptrace, which a worker has given up. */
int main(void)
{
	_exit(worker_main());
}
