/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * From a command's arguments to a settled run. The functions print their own errors and warnings,
 * and return an exit status. Broken lines are named and left out.
 */

#include "cli.h"
#include "client/client.h"
#include "insight/run.h"
#include "view/source.h"

/*
 * Adds the logs that an argument stands for, or for a PID what the daemon still holds of its job.
 * NULL stands for all of the daemon's jobs that the caller may see.
 */
int view_load(const struct cli *cli, const char *argument, struct run *run);
int view_load_all(const struct cli *cli, char *const *arguments, size_t n, struct run *run);

struct view_sink {
	int (*take)(void *context, const struct event *event); /* returns 0 or -ENOMEM */
	void *context;
	uint64_t *broken_lines; /* is added to */
};

/* Hands over the events that view_load() would add. */
int view_read(const struct cli *cli, const char *argument, const struct view_sink *sink);

/* The process that an argument means: that of a PID if it has steps, else run_lead(). Or NULL. */
const struct run_process *view_subject(const struct run *run, const char *argument);

/* Parses the argument of --loop. Returns 0 or EXIT_USAGE. */
int view_parse_loop(const char *command, const char *text, uint64_t *ret_id);

/* Finds a loop with steps, in the weightiest process that has it, or says why there is none. */
int view_find_loop(const struct run *run, uint64_t id, const char *argument,
                   const struct run_process **ret_process, const struct run_loop **ret_loop);

/* The same in one process, which may be NULL. */
int view_choose_loop(const struct run_process *process, uint64_t id, const char *argument,
                     const struct run_loop **ret);

/* Says why a process, which may be NULL, has no steps. Returns EXIT_FAILURE. */
int view_fail_no_loop(const struct run_process *process, const char *argument);

/* Connects, and asks for a stream. */
int view_watch(const struct cli *cli, const struct watch_request *request, struct client **ret);

/* As client_next(), with the line parsed. The event lasts until the next call. */
int view_next_event(struct client *client, int timeout_ms, struct event_parser *parser,
                    struct event *ret, struct error *error);
