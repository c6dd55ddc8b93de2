/* SPDX-License-Identifier: MIT */

/*
 * A connection takes up new work only while its output is empty, and reads only while it has no
 * whole request. So a client that floods or never reads holds one request and one reply.
 */

#include "connection.h"
#include "client/protocol.h"
#include "compat/systemd.h"
#include "event/tree.h"
#include "method.h"
#include "packet.h"
#include "util/fd.h"
#include "util/text.h"
#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

/* Batches in one turn: enough to fill a socket. Requests go one a turn, as each may be costly. */
#define BATCHES_MAX 16

static void append_message(struct buffer *out, json_t *message)
{
	CLEANUP(freep) char *text = json_dumps(message, JSON_COMPACT);

	json_decref(message);
	if (text)
		buffer_append(out, text, strlen(text) + 1);
	else
		out->failed = true;
}

static json_t *describe(const struct error *error)
{
	struct error printable = *error;

	return json_pack("{s:s}", "message", text_printable(printable.message));
}

static json_t *error_message(const char *name, json_t *parameters)
{
	return json_pack("{s:s, s:o}", "error", name, "parameters", parameters);
}

static void connection_end_call(struct connection *connection, json_t *message)
{
	if (connection->oneway)
		json_decref(message);
	else
		append_message(&connection->output, message);
	connection->resume = NULL;
	stream_reset(&connection->stream);
}

void connection_continue(struct connection *connection, json_t *parameters)
{
	append_message(&connection->output,
	               json_pack("{s:b, s:o}", "continues", true, "parameters", parameters));
}

void connection_reply(struct connection *connection, json_t *parameters)
{
	connection_end_call(connection, json_pack("{s:o}", "parameters", parameters));
}

void connection_reply_fd(struct connection *connection, int fd)
{
	if (connection->oneway)
		close(fd);
	else
		connection->output_fd = fd;
	connection_reply(connection, json_object());
}

void connection_error(struct connection *connection, const char *name, json_t *parameters)
{
	connection_end_call(connection, error_message(name, parameters));
}

void connection_fail(struct connection *connection, int code, const struct error *error)
{
	connection_error(connection, protocol_error_name(code), describe(error));
}

/* After bytes that are no call, nothing that follows them can be trusted to be one. */
static void connection_reject(struct connection *connection, int code, const struct error *error)
{
	connection->oneway = false;
	connection_fail(connection, code, error);
	buffer_done(&connection->input);
	connection->input_closed = true;
}

static int connection_call(struct connection *connection, const char *text, struct error *error)
{
	json_auto_t *call = NULL;
	json_t *parameters = NULL;
	int more = false, oneway = false;
	json_error_t problem;
	struct error cause;
	const char *method;
	int r = tree_read(text, strlen(text), REQUEST_DEPTH_MAX, &call, &cause);

	if (r < 0)
		return error_set(error, r == -E2BIG ? -EDQUOT : -EINVAL,
		                 "this is no Varlink call: %s", cause.message);
	if (json_unpack_ex(call, &problem, 0, "{s:s, s?o, s?b, s?b}", "method", &method,
	                   "parameters", &parameters, "more", &more, "oneway", &oneway) < 0)
		return error_set(error, -EINVAL, "this is no Varlink call: %s", problem.text);

	connection->oneway = oneway;
	connection->more = more && !oneway;
	method_dispatch(connection, method, parameters);
	return 0;
}

static bool has_request(const struct connection *connection)
{
	return connection->input.size > 0 &&
	       (connection->input.size > REQUEST_SIZE_MAX ||
	        memchr(connection->input.data, 0, connection->input.size));
}

static void connection_take_request(struct connection *connection)
{
	struct buffer *input = &connection->input;
	size_t size = strnlen(input->data, input->size);
	struct error error;
	int r;

	if (size > REQUEST_SIZE_MAX)
		r = error_set(&error, -EDQUOT, "a request may have at most %" PRIu64 " bytes",
		              REQUEST_SIZE_MAX);
	else
		r = connection_call(connection, input->data, &error);
	if (r < 0)
		connection_reject(connection, r, &error);
	else
		buffer_consume(input, size + 1);
}

static int connection_write(struct connection *connection)
{
	struct buffer *output = &connection->output;
	ssize_t n;

	if (output->failed || connection->input.failed)
		return -ENOMEM;
	if (output->size == 0)
		return 0;
	n = packet_send(connection->fd, output->data, output->size, &connection->output_fd,
	                connection->output_fd >= 0);
	if (n < 0)
		return n == -EAGAIN ? 0 : (int)n;
	closep(&connection->output_fd);
	buffer_consume(output, n);
	return 0;
}

int connection_advance(struct connection *connection)
{
	bool unfinished = false;
	uint32_t events = 0;
	int r;

	stream_check(&connection->stream);
	r = connection_write(connection);
	if (r >= 0 && connection->output.size == 0 && !connection->resume &&
	    has_request(connection)) {
		connection_take_request(connection);
		r = connection_write(connection);
	}
	for (int i = 0; r >= 0 && connection->output.size == 0 && connection->resume; i++) {
		unfinished = i == BATCHES_MAX;
		if (!unfinished)
			connection->resume(connection);
		if (connection->output.size == 0 && !connection->output.failed)
			break;
		r = connection_write(connection);
	}
	connection->stream.ready = false;
	if (r < 0 || connection->hung_up)
		return -EPIPE;

	if (connection->output.size > 0 || unfinished ||
	    (!connection->resume && has_request(connection)))
		events = EPOLLOUT;
	else if (!connection->resume && connection->input_closed)
		return -EPIPE;
	else if (!connection->resume)
		events = EPOLLIN;
	return sd_event_source_set_io_events(connection->source, events);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	char data[4 * KIB];
	ssize_t n = 0;

	if (events & EPOLLIN) {
		n = recv(fd, data, sizeof(data), MSG_DONTWAIT);
		if (n > 0)
			buffer_append(&connection->input, data, n);
		else if (n == 0 || errno != EAGAIN)
			connection->input_closed = true;
	}
	connection->hung_up = n <= 0 && (events & (EPOLLHUP | EPOLLERR));
	connection->stream.ready = true;
	return 0;
}

static void send_refusal(int fd, int code, const struct error *error)
{
	CLEANUP(buffer_done) struct buffer out = { 0 };

	append_message(&out, error_message(protocol_error_name(code), describe(error)));
	send(fd, out.data, out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(fd);
}

void connection_refuse(int fd, int code)
{
	struct error error;

	if (code == -EACCES || code == -ESRCH)
		code = error_set(
			&error, -EPERM,
			"permission denied: this daemon cannot tell who you are; it may serve "
			"only its own user, or run in a container");
	else
		code = error_set(&error, -EDQUOT,
		                 "the daemon cannot take another client: %s; try again later",
		                 strerror(-code));
	send_refusal(fd, code, &error);
}

static size_t count_connections(const struct manager *manager, uid_t account)
{
	const struct connection *connection;
	size_t n = 0;

	LIST_FOREACH(connection, &manager->connections, link)
		n += access_account(&connection->caller) == account;
	return n;
}

static int connection_new(struct manager *manager, int fd, const struct identity *caller)
{
	CLEANUP(freep) struct connection *connection = calloc(1, sizeof(*connection));
	int r;

	if (!connection)
		return -ENOMEM;
	r = sd_event_add_io(manager->event, &connection->source, fd, EPOLLIN, on_io, connection);
	if (r < 0)
		return r;

	connection->manager = manager;
	connection->caller = *caller;
	connection->fd = fd;
	connection->output_fd = -1;
	stream_init(&connection->stream);
	LIST_INSERT_HEAD(&manager->connections, connection, link);
	connection = NULL;
	return 0;
}

void connection_accept(struct manager *manager, int fd)
{
	uint64_t limit = manager->config.max_connections;
	struct identity caller;
	struct error error;
	int r;

	r = identity_of_peer(fd, &caller);
	if (r >= 0 && count_connections(manager, access_account(&caller)) >= limit) {
		r = error_set(
			&error, -EDQUOT,
			"you have reached the limit of %" PRIu64
			" connections; close one, or have max_connections raised in phased.conf",
			limit);
		send_refusal(fd, r, &error);
		return;
	}
	if (r >= 0)
		r = connection_new(manager, fd, &caller);
	if (r < 0)
		connection_refuse(fd, r);
}

void connection_free(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	stream_reset(&connection->stream);
	compat_source_drop(connection->source);
	closep(&connection->fd);
	closep(&connection->output_fd);
	buffer_done(&connection->input);
	buffer_done(&connection->output);
	free(connection);
}
