/* SPDX-License-Identifier: MIT */

/* The methods of conf/io.phased.Manager.varlink and conf/org.varlink.service.varlink. */

#include "method.h"
#include "client/client.h"
#include "client/protocol.h"
#include "interfaces.h"
#include <errno.h>

#define SERVICE "org.varlink.service"

/* Every parameter that any method takes. */
struct arguments {
	pid_t pid; /* in the daemon's namespace; 0 if none was given */
	pid_t given_pid;
	json_t *options;
	const char *interface;
	const char *job_id;
	bool backlog;
	bool follow;
};

static json_t *describe_job(const struct job *job)
{
	return json_pack("{s:s, s:i, s:I, s:I, s:i}", "job_id", job_id(job), "pid", job_pid(job),
	                 "uid", (json_int_t)job->clearance.first.uids[ID_EFFECTIVE], "owner_uid",
	                 (json_int_t)job->clearance.owner.uids[ID_EFFECTIVE], "worker_pid",
	                 job->worker.pid);
}

static json_t *job_parameters(const struct job *job)
{
	return json_pack("{s:o}", "job", describe_job(job));
}

static json_t *no_events(void)
{
	return json_pack("{s:[]}", "events");
}

/* A job that the caller may not see is no different from none. */
static int find_job(struct connection *connection, const struct arguments *arguments,
                    struct job **ret, struct error *error)
{
	*ret = manager_find(connection->manager, &connection->caller, arguments->pid);
	if (*ret)
		return 0;
	return error_set(error, -ENOENT,
	                 "process %d is not attached, or not yours to see; 'phasectl list' shows "
	                 "your jobs",
	                 arguments->given_pid);
}

/* Returns whether it ended the call. */
static bool fail_if_broken(struct connection *connection)
{
	struct error error;

	if (connection->stream.broken)
		connection_fail(connection,
		                error_set(&error, -ENOBUFS,
		                          "this reader fell too far behind; read faster, or have "
		                          "max_queued raised in phased.conf"),
		                &error);
	return !connection->resume;
}

static void resume_stream(struct connection *connection)
{
	struct stream *stream = &connection->stream;

	if (fail_if_broken(connection))
		return;
	stream_read(stream, &connection->output);
	if (!stream->every_job && !stream_first_job(stream))
		connection_reply(connection, no_events());
}

static void resume_attach(struct connection *connection)
{
	struct job *job = stream_first_job(&connection->stream);

	if (fail_if_broken(connection))
		return;
	if (job->failure < 0) {
		connection_fail(connection, job->failure, &job->error);
	} else if (job->relay.started && connection->more) {
		connection_continue(connection, job_parameters(job));
		connection->resume = resume_stream;
	} else if (job->relay.started) {
		connection_reply(connection, job_parameters(job));
	}
}

static void resume_detach(struct connection *connection)
{
	struct job *job = stream_first_job(&connection->stream);

	if (!fail_if_broken(connection) && job->released)
		connection_reply(connection, job_parameters(job));
}

static int method_attach(struct connection *connection, const struct arguments *arguments,
                         struct error *error)
{
	struct attachment attachment = { .owner = connection->caller, .pid = arguments->pid };
	struct job *job;
	int r;

	r = protocol_options_from_json(arguments->options, &attachment.options, error);
	if (r >= 0)
		r = manager_attach(connection->manager, &attachment, &job, error);
	if (r < 0)
		return r;

	connection->stream.follow = connection->more;
	stream_add(&connection->stream, job);
	connection->resume = resume_attach;
	return 0;
}

static int method_detach(struct connection *connection, const struct arguments *arguments,
                         struct error *error)
{
	struct job *job;
	int r = find_job(connection, arguments, &job, error);

	if (r < 0)
		return r;
	job->resumes = false;
	job_stop(job, END_DETACHED);
	stream_add(&connection->stream, job);
	connection->resume = resume_detach;
	return 0;
}

static int method_take_stacks(struct connection *connection, const struct arguments *arguments,
                              struct error *error)
{
	struct job *job;
	int r = find_job(connection, arguments, &job, error);

	if (r < 0)
		return r;
	job_ask_stacks(job);
	connection_reply(connection, job_parameters(job));
	return 0;
}

static int method_list(struct connection *connection, const struct arguments *arguments,
                       struct error *error)
{
	struct job *job, *wanted = NULL;
	json_t *jobs;

	if (arguments->pid && find_job(connection, arguments, &wanted, error) < 0)
		return -ENOENT;

	jobs = json_array();
	TAILQ_FOREACH(job, &connection->manager->jobs, link)
		if (wanted ? job == wanted : !job->over && job_is_visible(job, &connection->caller))
			json_array_append_new(jobs, describe_job(job));
	connection_reply(connection, json_pack("{s:o}", "jobs", jobs));
	return 0;
}

static int method_watch(struct connection *connection, const struct arguments *arguments,
                        struct error *error)
{
	struct stream *stream = &connection->stream;
	struct job *job;

	if (!connection->more) {
		connection_error(connection, SERVICE ".ExpectedMore", json_object());
		return 0;
	}
	if (arguments->pid && find_job(connection, arguments, &job, error) < 0)
		return -ENOENT;

	stream->with_backlog = arguments->backlog;
	stream->follow = arguments->follow;
	if (arguments->pid) {
		stream_add(stream, job);
	} else {
		stream->every_job = true;
		TAILQ_FOREACH(job, &connection->manager->jobs, link)
			stream_offer(stream, job, &connection->caller);
		stream->every_job = arguments->follow;
	}
	connection_continue(connection, no_events());
	connection->resume = resume_stream;
	return 0;
}

/* As for files, only the uid counts. */
static uid_t history_reader(const struct connection *connection)
{
	return access_is_administrator(&connection->manager->self, &connection->caller)
	               ? HISTORY_EVERYONE
	               : connection->caller.uids[ID_EFFECTIVE];
}

static int method_history(struct connection *connection, const struct arguments *arguments,
                          struct error *error)
{
	const struct manager *manager = connection->manager;

	connection_reply(connection,
	                 json_pack("{s:o, s:b}", "jobs",
	                           history_list(&manager->history, history_reader(connection)),
	                           "kept", manager->history.fd >= 0 && manager->config.history));
	return 0;
}

static int method_open_log(struct connection *connection, const struct arguments *arguments,
                           struct error *error)
{
	int fd = history_open(&connection->manager->history, history_reader(connection),
	                      arguments->job_id);

	if (fd == -ENOENT)
		return error_set(
			error, fd,
			"no such job is stored, or it is not yours; 'phasectl history' lists yours");
	if (fd < 0)
		return error_set(error, -EIO, "the daemon cannot open that log: %s", strerror(-fd));
	connection_reply_fd(connection, fd);
	return 0;
}

static int method_get_info(struct connection *connection, const struct arguments *arguments,
                           struct error *error)
{
	connection_reply(connection,
	                 json_pack("{s:s, s:s, s:s, s:s, s:[s, s]}", "vendor", "phased", "product",
	                           "phased", "version", PHASED_VERSION, "url", "man:phased(8)",
	                           "interfaces", SERVICE, CLIENT_INTERFACE));
	return 0;
}

static void service_error(struct connection *connection, const char *name, const char *key,
                          const char *value)
{
	connection_error(connection, name, json_pack("{s:s}", key, value));
}

static const char *interface_text(const char *name)
{
	if (streq(name, SERVICE))
		return SERVICE_INTERFACE_TEXT;
	return streq(name, CLIENT_INTERFACE) ? MANAGER_INTERFACE_TEXT : NULL;
}

static int method_get_description(struct connection *connection, const struct arguments *arguments,
                                  struct error *error)
{
	const char *text = interface_text(arguments->interface);

	if (text)
		connection_reply(connection, json_pack("{s:s}", "description", text));
	else
		service_error(connection, SERVICE ".InterfaceNotFound", "interface",
		              arguments->interface);
	return 0;
}

static const struct method {
	const char *name;
	int (*call)(struct connection *connection, const struct arguments *arguments,
	            struct error *error);
	const char *required;
	const char *optional[3];
} methods[] = {
	{ CLIENT_INTERFACE ".Attach", method_attach, "pid", { "options" } },
	{ CLIENT_INTERFACE ".Detach", method_detach, "pid", { NULL } },
	{ CLIENT_INTERFACE ".History", method_history, NULL, { NULL } },
	{ CLIENT_INTERFACE ".List", method_list, NULL, { "pid" } },
	{ CLIENT_INTERFACE ".OpenLog", method_open_log, "job_id", { NULL } },
	{ CLIENT_INTERFACE ".TakeStacks", method_take_stacks, "pid", { NULL } },
	{ CLIENT_INTERFACE ".Watch", method_watch, NULL, { "pid", "backlog", "follow" } },
	{ SERVICE ".GetInfo", method_get_info, NULL, { NULL } },
	{ SERVICE ".GetInterfaceDescription", method_get_description, "interface", { NULL } },
};

static bool read_argument(const char *key, json_t *value, struct arguments *arguments)
{
	if (streq(key, "pid")) {
		arguments->given_pid = (pid_t)json_integer_value(value);
		return arguments->given_pid > 0 &&
		       arguments->given_pid == json_integer_value(value);
	}
	if (streq(key, "options")) {
		arguments->options = value;
		return json_is_object(value);
	}
	if (streq(key, "interface") || streq(key, "job_id")) {
		*(streq(key, "job_id") ? &arguments->job_id : &arguments->interface) =
			json_string_value(value);
		return json_is_string(value);
	}
	*(streq(key, "follow") ? &arguments->follow : &arguments->backlog) = json_is_true(value);
	return json_is_boolean(value);
}

/* Returns the name of the first parameter that is unknown, wrong or missing. */
static const char *read_arguments(const struct method *method, json_t *parameters,
                                  struct arguments *arguments)
{
	const char *key;
	json_t *value;

	if (parameters && !json_is_object(parameters) && !json_is_null(parameters))
		return "parameters";

	json_object_foreach(parameters, key, value) {
		bool optional = false;

		FOREACH(name, method->optional, ELEMENTSOF(method->optional))
			optional = optional || streq(key, *name);
		if (optional && json_is_null(value))
			continue;
		if (!(optional || streq(key, method->required)) ||
		    !read_argument(key, value, arguments))
			return key;
	}
	return method->required && !json_object_get(parameters, method->required) ? method->required
	                                                                          : NULL;
}

static void call_method(struct connection *connection, const struct method *method,
                        json_t *parameters)
{
	struct arguments arguments = { .backlog = true, .follow = true };
	const char *wrong = read_arguments(method, parameters, &arguments);
	struct error error;
	int r;

	if (wrong) {
		service_error(connection, SERVICE ".InvalidParameter", "parameter", wrong);
		return;
	}

	if (arguments.given_pid)
		arguments.pid = identity_translate(&connection->caller, arguments.given_pid);
	if (arguments.pid < 0)
		r = error_set(&error, arguments.pid,
		              "cannot find process %d in your pid namespace: %m",
		              arguments.given_pid);
	else
		r = method->call(connection, &arguments, &error);
	if (r < 0)
		connection_fail(connection, r, &error);
}

void method_dispatch(struct connection *connection, const char *name, json_t *parameters)
{
	const char *dot = strrchr(name, '.');
	CLEANUP(freep) char *interface = NULL;

	FOREACH(method, methods, ELEMENTSOF(methods))
		if (streq(method->name, name)) {
			call_method(connection, method, parameters);
			return;
		}

	interface = dot ? strndup(name, dot - name) : NULL;
	if (interface && !interface_text(interface))
		service_error(connection, SERVICE ".InterfaceNotFound", "interface", interface);
	else
		service_error(connection, SERVICE ".MethodNotFound", "method", name);
}
