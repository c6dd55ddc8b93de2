/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One connection to the daemon (docs/varlink.md). It makes any number of calls, or carries one
 * stream of events. Every failure leaves its cause and remedy in `error`, which may be NULL:
 *
 *   -ECONNREFUSED  no daemon listens          -ESRCH       no such process
 *   -EACCES        the socket is closed to us -ENOENT      no such job
 *   -ECONNRESET    the daemon went away       -EPERM       not ours to watch
 *   -ETIMEDOUT     it does not answer         -EEXIST      already attached
 *   -EBADMSG       it speaks something else   -EDQUOT      past a limit
 *   -ENOBUFS       we read too slowly         -EINVAL      a bad option or target
 */

#include "model/options.h"
#include "util/error.h"
#include <sys/types.h>

#define CLIENT_SOCKET_DEFAULT "/run/phased/phased.sock"
#define CLIENT_INTERFACE "io.phased.Manager"

struct client;
struct json_t;

/*
 * A stream begins with each job's replay: `start`, the live processes and loops, the latest
 * `source`, and each process's latest `status` and alerts.
 */
struct watch_request {
	pid_t pid;    /* any process of a job; 0 for every job that the caller may see */
	bool backlog; /* the replay also holds recent events, iterations above all */
	bool follow;  /* go on after the replay: to the job's `end`, or for ever without a pid */
};

/* A NULL path stands for $PHASED_SOCKET, else the default. */
int client_connect(const char *path, struct client **ret, struct error *error);
void client_free(struct client *client);
DEFINE_CLEANUP(struct client *, client_free);

/* Calls a method of CLIENT_INTERFACE. Takes over `parameters`. `ret` may be NULL. */
int client_call(struct client *client, const char *method, struct json_t *parameters,
                struct json_t **ret, struct error *error);

/* The same without waiting: client_next() gives its events, its failure and its end. */
int client_post(struct client *client, const char *method, struct json_t *parameters, bool more,
                struct error *error);

/* Returns a descriptor of a stored job's log. */
int client_open_log(struct client *client, const char *job_id, struct error *error);

/*
 * Returns once the process is being sampled. With `follow`, the connection then streams the job
 * from its first event, however short its life. A budget of 0 leaves the choice to the daemon.
 * `ret` may be NULL; it gets { "job": Job }.
 */
int client_attach(struct client *client, pid_t pid, const struct job_options *options, bool follow,
                  struct json_t **ret, struct error *error);

/* Returns once the daemon has accepted the request. */
int client_watch(struct client *client, const struct watch_request *request, struct error *error);

/* Readable when client_next() has more. Before polling again, call that until it gives -EAGAIN. */
int client_fd(const struct client *client);

/*
 * Returns 1 and the stream's next event as a terminated line without its newline, valid until the
 * next call; or 0 at the stream's end. Waits up to `timeout_ms` (-1: for ever), then gives -EAGAIN,
 * as it does when a signal arrives.
 */
int client_next(struct client *client, int timeout_ms, const char **ret_line, size_t *ret_size,
                struct error *error);
