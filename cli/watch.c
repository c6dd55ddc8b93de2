/* SPDX-License-Identifier: MIT */
#include "client/client.h"
#include "client/protocol.h"
#include "event/parse.h"
#include "service/arguments.h"
#include "service/ticker.h"
#include "util/clock.h"
#include "view/load.h"
#include "view/text.h"
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

/* Under systemd the socket outlasts the daemon, so this wait is for one restarted by hand. */
#define RECONNECT_TRIES 25
#define RECONNECT_PAUSE_US 200000

/* Events that follow one another so closely share one redraw. */
#define SETTLE_MS 20

static const char help[] =
	"Usage: phasectl watch [--json [--type TYPE,...]] [PID]\n\n"
	"Follow the job that holds a process until it ends, or without PID every job that you\n"
	"may see, also later ones. Each process has a status line. Findings, loop changes,\n"
	"stalls and slowdowns scroll above. It reconnects after a restart of the daemon.\n\n"
	"Options:\n"
	"  --json           every event, one JSON object a line, after a replay of the recent ones\n"
	"  --type TYPE,...  only events of these types, such as iteration,stall";

struct watch {
	struct watch_request request;
	bool json;
	uint32_t types; /* a bit for each that is printed; 0 for all */
	struct client *client;
	struct ticker ticker;
	struct event_parser parser;
	int outcome; /* of the one job that was asked for */
	struct error error;
};

static void watch_done(struct watch *watch)
{
	client_free(watch->client);
	ticker_done(&watch->ticker);
	event_parser_done(&watch->parser);
}

/* The daemon puts the type first, so most lines need no parsing. */
static bool is_type(const char *line, enum event_type type)
{
	const char *name = event_type_names[type];
	size_t head = strlen("{\"type\":\""), n = strlen(name);

	return strnlen(line, head) == head && strncmp(line + head, name, n) == 0 &&
	       line[head + n] == '"';
}

static bool is_wanted(const struct watch *watch, const char *line)
{
	for (enum event_type type = EVENT_START; type <= EVENT_END; type++)
		if (watch->types >> type & 1 && is_type(line, type))
			return true;
	return watch->types == 0;
}

static void watch_note_end(struct watch *watch, const char *reason)
{
	if (streq(reason, END_DAEMON_STOPPED))
		watch->outcome = error_set(&watch->error, -ECONNRESET, "the daemon stopped");
	else if (streq(reason, END_WORKER_DIED) || streq(reason, END_WORKER_HUNG) ||
	         streq(reason, END_WORKER_FAILED))
		watch->outcome = error_set(
			&watch->error, -EIO,
			"the job was lost (%s) and the process runs on; attach again", reason);
}

static int watch_take(struct watch *watch, const char *line, size_t size)
{
	struct event event;
	int r;

	if (watch->json && is_wanted(watch, line)) {
		fwrite(line, 1, size, stdout);
		putchar('\n');
	}
	if (watch->json ? !is_type(line, EVENT_END) : is_type(line, EVENT_PREDICTION))
		return 0;

	/* One job's bad event must not end the watch over all. */
	r = event_parse(&watch->parser, line, size, &event, NULL);
	if (r < 0)
		return 0;
	if (event.type == EVENT_END && watch->request.pid)
		watch_note_end(watch, event.end.reason);
	if (!watch->json && ticker_take(&watch->ticker, &event) < 0)
		return error_set(&watch->error, -ENOMEM, "out of memory");
	return 0;
}

static int watch_stream(struct watch *watch)
{
	int brief_ms = watch->ticker.terminal ? SETTLE_MS : 0, timeout_ms = brief_ms;
	uint64_t flushed_ns = 0;
	const char *line;
	size_t size;
	int r;

	watch->outcome = 0;
	while ((r = client_next(watch->client, timeout_ms, &line, &size, &watch->error)) != 0) {
		timeout_ms = r == -EAGAIN ? -1 : brief_ms;
		if (r > 0)
			r = watch_take(watch, line, size);
		if (r < 0 && r != -EAGAIN)
			return r;
		if (r == 0 &&
		    (watch->json || clock_ns(CLOCK_MONOTONIC) - flushed_ns < NS_PER_S / 4))
			continue;

		ticker_draw(&watch->ticker);
		if (fflush(stdout) != 0 || ferror(stdout))
			return error_set(&watch->error, -EIO, "cannot write the output: %s",
			                 strerror(errno));
		flushed_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return watch->outcome;
}

static int watch_ask(struct watch *watch, const struct cli *cli,
                     const struct watch_request *request)
{
	int r;

	client_free(TAKE_PTR(watch->client));
	r = client_connect(cli->socket, &watch->client, &watch->error);
	return r < 0 ? r : client_watch(watch->client, request, &watch->error);
}

/* With the recent steps, the first status line already has the time left. */
static int watch_catch_up(struct watch *watch, const struct cli *cli)
{
	int r = watch_ask(watch, cli,
	                  &(struct watch_request){ watch->request.pid, .backlog = true });
	struct event event;

	while (r >= 0 || r == -EAGAIN) {
		r = view_next_event(watch->client, -1, &watch->parser, &event, &watch->error);
		if (r == 0)
			break;
		if (r > 0 && ticker_remember(&watch->ticker, &event) < 0)
			return error_set(&watch->error, -ENOMEM, "out of memory");
	}
	return r;
}

static int watch_connect(struct watch *watch, const struct cli *cli)
{
	int r = watch->json ? 0 : watch_catch_up(watch, cli);

	return r < 0 ? r : watch_ask(watch, cli, &watch->request);
}

static int watch_reconnect(struct watch *watch, const struct cli *cli)
{
	int r = -ECONNRESET;

	cli_warn("the daemon went away; reconnecting");
	for (int i = 0; i < RECONNECT_TRIES && (r == -ECONNRESET || r == -ECONNREFUSED); i++) {
		usleep(RECONNECT_PAUSE_US);
		r = watch_connect(watch, cli);
	}
	return r;
}

static int parse_types(char *list, uint32_t *types)
{
	if (list[strspn(list, ", ")] == '\0')
		return cli_usage("watch", "--type needs a type of event, such as iteration");

	for (char *name; (name = strsep(&list, ", "));) {
		enum event_type type = EVENT_START;

		while (type <= EVENT_END && strcasecmp(name, event_type_names[type]) != 0)
			type++;
		if (type <= EVENT_END)
			*types |= 1U << type;
		else if (*name)
			return cli_usage(
				"watch",
				"no event is of the type '%s'; phasectl-watch(1) lists them",
				phrase_fit(name, 40).text);
	}
	return 0;
}

/* Returns 0, an exit status, or -1 where help was asked for. */
static int parse_arguments(const struct cli *cli, int argc, char **argv, struct watch *watch)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "type", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	watch->json = cli->json;
	for (int c; (c = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (c == 'h')
			return -1;
		if (c != 'j' && c != 't')
			return cli_bad_option("watch", c, argv);
		if (c == 't' && parse_types(optarg, &watch->types) != 0)
			return EXIT_USAGE;
		watch->json |= c == 'j';
	}
	if (watch->types && !watch->json)
		return cli_usage("watch", "--type goes with --json");
	return service_parse_pid(argc, argv, PID_OPTIONAL, &watch->request.pid);
}

int command_watch(const struct cli *cli, int argc, char **argv)
{
	static char output[64 * KIB];
	CLEANUP(watch_done) struct watch watch = { 0 };
	int r = parse_arguments(cli, argc, argv, &watch);

	if (r < 0)
		puts(help);
	if (r != 0)
		return MAX(r, 0);

	watch.request.backlog = watch.json;
	watch.request.follow = true;
	watch.ticker.terminal = !watch.json && text_is_terminal(stdout);
	setvbuf(stdout, output, _IOFBF, sizeof(output));

	for (r = watch_connect(&watch, cli); r >= 0; r = watch_reconnect(&watch, cli)) {
		r = watch_stream(&watch);
		ticker_done(&watch.ticker);
		fflush(stdout);
		if (r != -ECONNRESET)
			break;
	}
	return r < 0 ? cli_fail("%s", watch.error.message) : EXIT_SUCCESS;
}
