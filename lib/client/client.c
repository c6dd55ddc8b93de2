/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "client/protocol.h"
#include "event/tree.h"
#include "util/array.h"
#include "util/buffer.h"
#include "util/fd.h"
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Longer than the daemon gives a worker to start or stop, so that its own verdict comes first. */
#define CALL_TIMEOUT_S 90
#define READ_SIZE (64 * KIB)
#define REPLY_SIZE_MAX (16 * MIB)

struct client {
	int fd;
	struct buffer input;
	size_t position; /* of the first byte not yet handed out */
	bool in_batch;   /* `position` is within a batch, which is whole */
	bool streaming;
	int passed_fd; /* that came with the latest reply */
};

static int connect_error(const char *path, int code, struct error *error)
{
	if (code == -ENOENT || code == -ECONNREFUSED)
		return error_set(error, -ECONNREFUSED,
		                 "no daemon listens on %s; start it with 'systemctl start phased', "
		                 "or use 'phasectl run', which needs none",
		                 path);
	if (code == -EACCES)
		return error_set(error, code,
		                 "no permission to use %s; ask to join the group 'phased' "
		                 "('usermod -aG phased USER'), then log in again",
		                 path);
	return error_set(error, code == -EAGAIN ? -ETIMEDOUT : code, "cannot connect to %s: %m",
	                 path);
}

int client_connect(const char *path, struct client **ret, struct error *error)
{
	const struct timeval timeout = { .tv_sec = CALL_TIMEOUT_S };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	CLEANUP(closep) int fd = -1;
	struct client *client;

	if (!path)
		path = secure_getenv("PHASED_SOCKET");
	if (!path || !*path)
		path = CLIENT_SOCKET_DEFAULT;
	if (strlen(path) >= sizeof(address.sun_path))
		return connect_error(path, -ENAMETOOLONG, error);
	memcpy(address.sun_path, path, strlen(path));

	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0)
		return connect_error(path, -errno, error);

	client = calloc(1, sizeof(*client));
	if (!client)
		return connect_error(path, -ENOMEM, error);
	client->fd = TAKE_FD(fd);
	client->passed_fd = -1;
	*ret = client;
	return 0;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	closep(&client->fd);
	closep(&client->passed_fd);
	buffer_done(&client->input);
	free(client);
}

int client_fd(const struct client *client)
{
	return client->fd;
}

static int bad_reply(struct error *error)
{
	return error_set(error, -EBADMSG, "the reply is not phased's; check the socket's path");
}

/* Receives into the spare room of the input, and leaves its size to the caller. */
static ssize_t client_receive(struct client *client, int flags, struct error *error)
{
	struct buffer *input = &client->input;
	ssize_t n;

	buffer_consume(input, client->position);
	client->position = 0;
	if (input->size > REPLY_SIZE_MAX)
		return bad_reply(error);
	if (ARRAY_RESERVE(input->data, input->capacity, input->size + READ_SIZE) < 0)
		return error_set(error, -ENOMEM, "cannot read the daemon's reply: %m");

	n = TEMP_FAILURE_RETRY(recv(client->fd, input->data + input->size, READ_SIZE, flags));
	if (n > 0)
		return n;
	if (n < 0 && errno == EAGAIN)
		return -EAGAIN;
	return error_set(error, -ECONNRESET,
	                 "the daemon closed the connection; 'journalctl -u phased' says why");
}

/* The NUL that ends the message at `position`, if it has arrived. */
static char *client_message_end(const struct client *client)
{
	size_t left = client->input.size - client->position;

	return left > 0 ? memchr(client->input.data + client->position, 0, left) : NULL;
}

/* Takes a whole message that is no batch. */
static int client_take_reply(struct client *client, json_t **ret, struct error *error)
{
	const char *text = client->input.data + client->position;
	json_auto_t *reply = NULL;
	const char *name, *message;
	json_t *parameters;

	tree_read(text, strlen(text), SCAN_DEPTH_MAX, &reply, NULL);
	parameters = json_object_get(reply, "parameters");
	name = json_string_value(json_object_get(reply, "error"));
	message = json_string_value(json_object_get(parameters, "message"));

	client->position += strlen(text) + 1;
	client->streaming = json_is_true(json_object_get(reply, "continues"));
	if (name)
		return error_set(error, protocol_error_code(name), "%s", message ? message : name);
	if (!json_is_object(parameters))
		return bad_reply(error);
	if (ret)
		*ret = json_incref(parameters);
	return 0;
}

static ssize_t client_receive_with_fd(struct client *client, void *data, size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t n = recvmsg(client->fd, &message, MSG_CMSG_CLOEXEC);

	if (n > 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS) {
		closep(&client->passed_fd);
		memcpy(&client->passed_fd, control.space + CMSG_LEN(0), sizeof(int));
	}
	return n;
}

/* Reads no further than the reply, so that the socket stays readable for what follows it. */
static int client_await_reply(struct client *client, json_t **ret, struct error *error)
{
	while (!client_message_end(client)) {
		ssize_t n = client_receive(client, MSG_PEEK, error);
		char *start, *end;

		if (n == -EAGAIN)
			return error_set(error, -ETIMEDOUT,
			                 "the daemon did not answer within %d s; restart it",
			                 CALL_TIMEOUT_S);
		if (n < 0)
			return (int)n;

		start = client->input.data + client->input.size;
		end = memchr(start, 0, n);
		n = client_receive_with_fd(client, start, end ? end + 1 - start : n);
		if (n < 0)
			return error_set(error, -errno, "cannot read the daemon's reply: %m");
		client->input.size += n;
	}
	return client_take_reply(client, ret, error);
}

static int client_send(struct client *client, const char *method, json_t *parameters, bool more,
                       struct error *error)
{
	json_auto_t *call = json_pack("{s:s+, s:o, s:b}", "method", CLIENT_INTERFACE ".", method,
	                              "parameters", parameters, "more", more);
	CLEANUP(freep) char *text = json_dumps(call, JSON_COMPACT);

	if (!text)
		return error_set(error, -EINVAL, "the request holds text that is not UTF-8");

	/* A daemon that refuses the connection says why and hangs up: its words are still there. */
	if (TEMP_FAILURE_RETRY(send(client->fd, text, strlen(text) + 1, MSG_NOSIGNAL)) < 0 &&
	    errno != EPIPE && errno != ECONNRESET)
		return error_set(error, -errno, "cannot write to the daemon: %m");
	return 0;
}

static int client_request(struct client *client, const char *method, json_t *parameters, bool more,
                          json_t **ret, struct error *error)
{
	return client_send(client, method, parameters, more, error)
	               ?: client_await_reply(client, ret, error);
}

int client_post(struct client *client, const char *method, json_t *parameters, bool more,
                struct error *error)
{
	client->streaming = true;
	return client_send(client, method, parameters, more, error);
}

int client_open_log(struct client *client, const char *job_id, struct error *error)
{
	int r = client_request(client, "OpenLog", json_pack("{s:s}", "job_id", job_id), false, NULL,
	                       error);

	if (r == 0 && client->passed_fd < 0)
		return error_set(error, -EMFILE, "cannot take the log from the daemon: %m");
	return r ?: TAKE_FD(client->passed_fd);
}

int client_call(struct client *client, const char *method, json_t *parameters, json_t **ret,
                struct error *error)
{
	return client_request(client, method, parameters, false, ret, error);
}

int client_attach(struct client *client, pid_t pid, const struct job_options *options, bool follow,
                  json_t **ret, struct error *error)
{
	json_t *parameters =
		json_pack("{s:i, s:o}", "pid", pid, "options", protocol_options_to_json(options));

	return client_request(client, "Attach", parameters, follow, ret, error);
}

int client_watch(struct client *client, const struct watch_request *request, struct error *error)
{
	json_t *parameters = json_pack("{s:o*, s:b, s:b}", "pid",
	                               request->pid ? json_integer(request->pid) : NULL, "backlog",
	                               request->backlog, "follow", request->follow);

	return client_request(client, "Watch", parameters, true, NULL, error);
}

/* Hands out the batch's next line, or leaves the batch. */
static bool client_take_line(struct client *client, const char **ret_line, size_t *ret_size)
{
	char *line = client->input.data + client->position;
	char *end = strchrnul(line, '\n');

	client->position += end + 1 - line;
	client->in_batch = *end == '\n';
	if (!client->in_batch || *line != '{')
		return false;

	if (end[-1] == ',')
		end--;
	*end = '\0';
	*ret_line = line;
	*ret_size = end - line;
	return true;
}

static int client_fill(struct client *client, int timeout_ms, struct error *error)
{
	struct pollfd readable = { .fd = client->fd, .events = POLLIN };
	ssize_t n;

	if (timeout_ms != 0 && poll(&readable, 1, timeout_ms) <= 0)
		return -EAGAIN;

	n = client_receive(client, MSG_DONTWAIT, error);
	if (n < 0)
		return (int)n;
	client->input.size += n;
	return 0;
}

int client_next(struct client *client, int timeout_ms, const char **ret_line, size_t *ret_size,
                struct error *error)
{
	int r = 0;

	while (r >= 0 && client->streaming) {
		if (client->in_batch) {
			if (client_take_line(client, ret_line, ret_size))
				return 1;
		} else if (!client_message_end(client)) {
			r = client_fill(client, timeout_ms, error);
		} else if (strncmp(client->input.data + client->position, BATCH_HEAD "\n",
		                   sizeof(BATCH_HEAD)) == 0) {
			client->position += sizeof(BATCH_HEAD);
			client->in_batch = true;
		} else {
			r = client_take_reply(client, NULL, error);
		}
	}
	return r;
}
