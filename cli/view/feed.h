/* SPDX-License-Identifier: MIT */
#pragma once

/* Events as they come: from the daemon, or from a log that may still grow. */

#include "cli.h"
#include "client/client.h"
#include "insight/log.h"
#include "insight/run.h"

struct event_feed {
	struct client *client; /* NULL for a log, and once the stream is over */
	struct event_parser parser;
	const char *path;
	struct log_reader reader;
};

#define EVENT_FEED_NONE ((struct event_feed){ .reader.fd = -1 })

/* The argument is a PID, a log, or NULL for all of the daemon's jobs. Returns an exit status. */
int event_feed_open(struct event_feed *feed, const struct cli *cli, const char *argument,
                    bool backlog);
void event_feed_done(struct event_feed *feed);

/*
 * Adds the next event to a run, which begins anew when the log does. Returns 1, or 0 when there is
 * none for now.
 */
int event_feed_next(struct event_feed *feed, struct run *run, struct event *ret,
                    struct error *error);
