/* SPDX-License-Identifier: MIT */
#include "job/follower.h"
#include "client/client.h"
#include "event/parse.h"
#include "job/nvml.h"
#include "kernel/opener.h"
#include "session/session.h"
#include "util/clock.h"
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/random.h>

/* A job without descendants ends by itself within this time, and its `end` then says "exit". */
#define DAEMON_EXIT_NS (300 * NS_PER_MS)

/* A daemon that is silent for so long after a detach must not keep the user waiting. */
#define DAEMON_PATIENCE_NS (5 * NS_PER_S)

struct follower {
	struct follower_config config;

	struct job_options options;
	char job_id[2 * sizeof(uint64_t[2]) + 1];
	struct opener *opener;
	struct nvml_provider nvml;
	struct session *session;

	struct client *client; /* NULL again when its stream is over */
	struct event_parser parser;
};

static void deliver_line(struct follower *follower, struct event *event, const char *line,
                         size_t size)
{
	if (follower->config.log)
		job_log_add(follower->config.log, event, line, size);
	event_emit(&follower->config.sink, event);
}

static void deliver(void *follower, struct event *event)
{
	deliver_line(follower, event, NULL, 0);
}

static int open_session(struct follower *follower, struct error *error)
{
	uint64_t id[2];

	if (getrandom(id, sizeof(id), 0) < 0)
		return error_set(error, -errno, "cannot make a job id: %m");
	snprintf(follower->job_id, sizeof(follower->job_id), "%016" PRIx64 "%016" PRIx64, id[0],
	         id[1]);

	follower->options = *follower->config.options;
	if (follower->options.budget == 0)
		follower->options.budget = JOB_BUDGET_DEFAULT;
	follower->opener = opener_new(&follower->options);
	if (!follower->opener)
		return error_set(error, -ENOMEM, "%m");

	nvml_provider_init(&follower->nvml, opener_provider(follower->opener));
	return session_new(
		&(struct session_config){
			.options = &follower->options,
			.job_id = follower->job_id,
			.pid = follower->config.pid,
			.provider = &follower->nvml.provider,
			.sink = { deliver, follower },
			.recording = follower->config.recording,
			.command = (const char *const *)follower->config.command,
		},
		&follower->session, error);
}

/* `error` comes in with the kernel's refusal. */
static int open_client(struct follower *follower, struct error *error)
{
	const struct follower_config *config = &follower->config;
	struct error denial = *error, absence;
	int r = client_connect(config->socket, &follower->client, &absence);

	if (r < 0)
		return error_set(error, -EACCES, "%s. The daemon could sample instead, but: %s",
		                 denial.message, absence.message);
	return client_attach(follower->client, config->pid, config->options, true, NULL, error);
}

int follower_new(const struct follower_config *config, struct follower **ret, struct error *error)
{
	CLEANUP(follower_freep) struct follower *follower = calloc(1, sizeof(*follower));
	int r;

	if (!follower)
		return error_set(error, -ENOMEM, "%m");

	follower->config = *config;
	r = open_session(follower, error);
	if (r == -EACCES && config->recording)
		return error_set(
			error, r, "%s. The daemon cannot sample for --record",
			(struct error[]) { *error } -> message);
	if (r == -EACCES)
		r = open_client(follower, error);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(follower);
	return 0;
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	session_free(follower->session);
	nvml_provider_done(&follower->nvml);
	opener_free(follower->opener);
	client_free(follower->client);
	event_parser_done(&follower->parser);
	free(follower);
}

int follower_fd(const struct follower *follower)
{
	if (follower->client)
		return client_fd(follower->client);
	if (follower->session && !session_finished(follower->session))
		return session_fd(follower->session);
	return -1;
}

static int take_line(struct follower *follower, const char *line, size_t size, struct error *error)
{
	struct event event;
	int r = event_parse(&follower->parser, line, size, &event, error);

	if (r < 0)
		return r;

	/* The daemon met the child before its exec, when it was still called phasectl. */
	if (event.type == EVENT_START) {
		event.start.command = (const char *const *)follower->config.command;
		for (event.start.n_command = 0; event.start.command[event.start.n_command];)
			event.start.n_command++;
		deliver(follower, &event);
		return 0;
	}

	/* A newer daemon's keys stay in the log. */
	deliver_line(follower, &event, line, size);
	return 0;
}

/* Reads until the stream is over, or `wait_ns` have passed and nothing is pending. */
static int read_client(struct follower *follower, uint64_t wait_ns, struct error *error)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + wait_ns;
	const char *line;
	size_t size;

	while (follower->client) {
		int timeout_ms = (int)(less_by(deadline_ns, clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS);
		int r = client_next(follower->client, timeout_ms, &line, &size, error);

		if (r == -EAGAIN)
			break;
		if (r > 0 && (r = take_line(follower, line, size, error)) == 0)
			continue;
		client_free(TAKE_PTR(follower->client));
		return r;
	}
	return 0;
}

int follower_dispatch(struct follower *follower, struct error *error)
{
	if (follower->session && !session_finished(follower->session))
		session_dispatch(follower->session);
	return read_client(follower, 0, error);
}

int follower_finish(struct follower *follower, struct error *error)
{
	CLEANUP(client_freep) struct client *caller = NULL;
	int r;

	if (follower->session) {
		session_stop(follower->session, "exit");
		return 0;
	}

	r = read_client(follower, DAEMON_EXIT_NS, error);
	if (r < 0 || !follower->client)
		return r;

	/* This fails where the job has ended meanwhile; the stream tells. */
	if (client_connect(follower->config.socket, &caller, NULL) == 0)
		client_call(caller, "Detach", json_pack("{s:i}", "pid", follower->config.pid), NULL,
		            NULL);
	r = read_client(follower, DAEMON_PATIENCE_NS, error);
	return follower->client ? error_set(error, -ETIMEDOUT, "the daemon does not answer") : r;
}
