/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "event/tree.h"
#include "phased.h"
#include <errno.h>
#include <unistd.h>

#define WATCH_FLAGS (PHASED_WATCH_ATTACH | PHASED_WATCH_BACKLOG)

/* Events stay JSON, so that a program reads keys that are newer than this library. */
struct phased_event {
	const char *line;
	json_t *json;
};

struct phased_watch {
	struct client *client;
	struct phased_event event;
	struct error error;
};

const char *phased_version(void)
{
	return PHASED_VERSION;
}

struct phased_watch *phased_watch_new(void)
{
	return calloc(1, sizeof(struct phased_watch));
}

void phased_watch_free(struct phased_watch *watch)
{
	if (!watch)
		return;
	client_free(watch->client);
	json_decref(watch->event.json);
	free(watch);
}

int phased_watch_open(struct phased_watch *watch, const char *socket, pid_t pid, unsigned flags)
{
	CLEANUP(client_freep) struct client *client = NULL;
	struct watch_request request = {
		.pid = pid == PHASED_SELF ? getpid() : MAX(pid, 0),
		.backlog = flags & PHASED_WATCH_BACKLOG,
		.follow = true,
	};
	int r;

	if ((flags & ~WATCH_FLAGS) || pid < PHASED_ALL_JOBS ||
	    (pid == PHASED_ALL_JOBS && (flags & PHASED_WATCH_ATTACH)))
		return error_set(&watch->error, -EINVAL, "flags %#x do not go with pid %d", flags,
		                 pid);

	r = client_connect(socket, &client, &watch->error);
	if (r == 0 && (flags & PHASED_WATCH_ATTACH))
		r = client_attach(client, request.pid, &(struct job_options){ 0 }, false, NULL,
		                  &watch->error);
	if (r == 0 || r == -EEXIST)
		r = client_watch(client, &request, &watch->error);
	if (r < 0)
		return r;

	client_free(watch->client);
	watch->client = TAKE_PTR(client);
	return 0;
}

int phased_watch_fd(const struct phased_watch *watch)
{
	return watch->client ? client_fd(watch->client) : -ENOTCONN;
}

int phased_watch_next(struct phased_watch *watch, int timeout_ms, const struct phased_event **ret)
{
	size_t size;
	int r;

	if (!watch->client)
		return error_set(&watch->error, -ENOTCONN, "the watch is not open");

	json_decref(TAKE_PTR(watch->event.json));
	r = client_next(watch->client, timeout_ms, &watch->event.line, &size, &watch->error);
	if (r <= 0)
		return r;

	if (tree_read(watch->event.line, size, SCAN_DEPTH_MAX, &watch->event.json, NULL) < 0 ||
	    !json_is_string(json_object_get(watch->event.json, "type")))
		return error_set(&watch->error, -EBADMSG,
		                 "the daemon sent a line that is no event");
	*ret = &watch->event;
	return 1;
}

const char *phased_watch_error(const struct phased_watch *watch)
{
	return watch->error.message;
}

const char *phased_event_type(const struct phased_event *event)
{
	return json_string_value(json_object_get(event->json, "type"));
}

const char *phased_event_json(const struct phased_event *event)
{
	return event->line;
}

/* NULL also for null. */
static json_t *lookup(const struct phased_event *event, const char *path)
{
	json_t *json = event->json;

	while (json && *path) {
		size_t length = strcspn(path, ".");
		CLEANUP(freep) char *key = strndup(path, length);

		if (json_is_array(json) && strspn(path, "0123456789") == length)
			json = json_array_get(json, strtoull(path, NULL, 10));
		else
			json = json_object_get(json, key);
		path += length + (path[length] == '.');
	}
	return json_is_null(json) ? NULL : json;
}

int phased_event_integer(const struct phased_event *event, const char *path, uint64_t *ret)
{
	json_t *json = lookup(event, path);
	const char *text = json_string_value(json);

	if (json_is_integer(json) && json_integer_value(json) >= 0)
		*ret = json_integer_value(json);
	else if (json_is_boolean(json))
		*ret = json_is_true(json);
	else if (text && strncmp(text, "0x", 2) == 0)
		*ret = strtoull(text, NULL, 16);
	else
		return json ? -EINVAL : -ENOENT;
	return 0;
}

int phased_event_real(const struct phased_event *event, const char *path, double *ret)
{
	json_t *json = lookup(event, path);

	if (!json_is_number(json))
		return json ? -EINVAL : -ENOENT;
	*ret = json_number_value(json);
	return 0;
}

int phased_event_string(const struct phased_event *event, const char *path, const char **ret)
{
	json_t *json = lookup(event, path);

	if (!json_is_string(json))
		return json ? -EINVAL : -ENOENT;
	*ret = json_string_value(json);
	return 0;
}

int phased_event_length(const struct phased_event *event, const char *path, size_t *ret)
{
	json_t *json = lookup(event, path);

	if (!json_is_array(json))
		return json ? -EINVAL : -ENOENT;
	*ret = json_array_size(json);
	return 0;
}
