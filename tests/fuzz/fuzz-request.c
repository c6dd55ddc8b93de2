/* SPDX-License-Identifier: MIT */

/*
 * A client's bytes, through a real connection: each reply is JSON with Varlink's keys alone, and
 * the connection ends with the client. No job is allowed, so no input touches a process.
 */

#include "connection.h"
#include "fuzz.h"
#include <sys/socket.h>
#include <unistd.h>

static void check_replies(const struct buffer *replies)
{
	REQUIRE(replies->size == 0 || replies->data[replies->size - 1] == '\0');
	for (size_t i = 0; i < replies->size; i += strlen(replies->data + i) + 1) {
		json_auto_t *reply = json_loads(replies->data + i, 0, NULL);
		const char *error;
		int continues;

		REQUIRE(json_unpack(reply, "{s:{}, s?s, s?b !}", "parameters", "error", &error,
		                    "continues", &continues) == 0);
	}
}

static void converse(struct manager *manager, int fd, struct buffer *replies)
{
	char data[4096];

	while (sd_event_run(manager->event, 0) > 0) {
		manager_settle(manager);
		for (ssize_t n; (n = recv(fd, data, sizeof(data), 0)) > 0;)
			buffer_append(replies, data, n);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(sd_event_unrefp) sd_event *event = NULL;
	CLEANUP(manager_freep) struct manager *manager = NULL;
	CLEANUP(buffer_done) struct buffer replies = { 0 };
	const struct state state = STATE_NONE;
	struct config config = config_defaults;
	int pair[2];

	config.max_jobs = 0;
	REQUIRE(sd_event_new(&event) >= 0 && manager_new(event, &config, &state, &manager) == 0);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
	connection_accept(manager, pair[0]);
	REQUIRE(!LIST_EMPTY(&manager->connections) && send(pair[1], data, size, 0) >= 0);

	converse(manager, pair[1], &replies);
	close(pair[1]);
	converse(manager, -1, &replies);
	check_replies(&replies);
	REQUIRE(LIST_EMPTY(&manager->connections));
	return 0;
}
