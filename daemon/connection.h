/* SPDX-License-Identifier: MIT */
#pragma once

/* One client: Varlink's framing, and one call at a time. */

#include "manager.h"
#include "stream.h"
#include <jansson.h>

#define REQUEST_SIZE_MAX (32 * KIB)
#define REQUEST_DEPTH_MAX 8

struct connection {
	LIST_ENTRY(connection) link;
	struct manager *manager;
	struct identity caller;
	sd_event_source *source;
	int fd;

	struct buffer input;
	struct buffer output;
	int output_fd;     /* goes with its first byte, unless it is -1 */
	bool input_closed; /* it ends once all is answered */
	bool hung_up;

	/* The call in progress. `resume` runs whenever the output is empty, until it has replied.
	 */
	bool more;
	bool oneway;
	void (*resume)(struct connection *connection);
	struct stream stream;
};

/* These take over the descriptor. */
void connection_accept(struct manager *manager, int fd);
void connection_refuse(int fd, int code);

void connection_free(struct connection *connection);

/* Does a bounded share of what is due. A negative result asks for the connection to be freed. */
int connection_advance(struct connection *connection);

/* These take over `parameters`. All but connection_continue() end the call. */
void connection_continue(struct connection *connection, json_t *parameters);
void connection_reply(struct connection *connection, json_t *parameters);
void connection_reply_fd(struct connection *connection, int fd); /* and this the descriptor */
void connection_error(struct connection *connection, const char *name, json_t *parameters);
void connection_fail(struct connection *connection, int code, const struct error *error);
