/* SPDX-License-Identifier: MIT */
#pragma once

/* Events as they come: from the daemon, or from logs that may still grow. */

#include "client/client.h"
#include "insight/run.h"
#include "log/reader.h"
#include "view/source.h"

/* Start from zeros. */
struct event_feed {
	const struct cli *cli;
	struct source source;
	struct client *client; /* NULL for logs, and once the stream is over */
	struct event_parser parser;
	struct log_reader **readers;
	size_t n_readers;
	size_t capacity;
	size_t turn;
};

/* The argument is as for source_find(). Returns an exit status. */
int event_feed_open(struct event_feed *feed, const struct cli *cli, const char *argument,
                    bool backlog);
void event_feed_done(struct event_feed *feed);

/*
 * Adds the next event to a run, which begins anew when the log does. Returns 1, or 0 when there is
 * none for now.
 */
int event_feed_next(struct event_feed *feed, struct run *run, struct event *ret,
                    struct error *error);
