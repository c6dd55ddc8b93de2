/* SPDX-License-Identifier: MIT */
#pragma once

/* What the daemon and its clients must agree on beyond conf/io.phased.Manager.varlink. */

#include "model/options.h"
#include "util/error.h"

/*
 * A reply that carries events gives each a line of its own, so that neither side has to build a
 * JSON tree to relay them: BATCH_HEAD "\n" event ",\n" event BATCH_TAIL, then NUL.
 */
#define BATCH_HEAD "{\"continues\":true,\"parameters\":{\"events\":["
#define BATCH_TAIL "\n]}}"

/* The reasons for a job's `end` that come from the daemon. */
#define END_DETACHED "detached"
#define END_DAEMON_STOPPED "daemon_stopped" /* with a state directory it resumes, as a new job */
#define END_WORKER_DIED "worker_died"
#define END_WORKER_HUNG "worker_hung"
#define END_WORKER_FAILED "worker_failed"

struct json_t;

/* The Varlink error that stands for a negative errno, and back. */
const char *protocol_error_name(int code);
int protocol_error_code(const char *name);

/* Returns NULL when out of memory, or if a string is no UTF-8. */
struct json_t *protocol_options_to_json(const struct job_options *options);

/* NULL and null give zeros. Returns 0 or -EINVAL. */
int protocol_options_from_json(struct json_t *json, struct job_options *ret, struct error *error);
