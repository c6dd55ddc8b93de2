/* SPDX-License-Identifier: MIT */
#include "view/load.h"
#include "log/reader.h"
#include "util/fd.h"
#include "util/parse.h"
#include "view/words.h"
#include <errno.h>
#include <unistd.h>

#define NAMED_LINES_MAX 5

#define REPLAY_TIMEOUT_MS 25000

static int read_events(struct log_reader *reader, const char *name, const struct view_sink *sink)
{
	struct error error, named[NAMED_LINES_MAX];
	uint64_t events = 0, broken = 0;
	struct event event;
	int r;

	while ((events > 0 || broken < LOG_FOREIGN_LINES) &&
	       (r = log_reader_next(reader, &event, &error)) != 0) {
		if (r == -EBADMSG) {
			if (broken++ < NAMED_LINES_MAX)
				named[broken - 1] = error;
			continue;
		}
		if (r < 0)
			return cli_fail("%s: %s", name, error.message);
		if (event.type == EVENT_START && event.start.format > EVENT_FORMAT)
			cli_warn("%s: the log is of format %ju; reading what format %d knows of it",
			         name, (uintmax_t)event.start.format, EVENT_FORMAT);
		events += event.type != EVENT_UNKNOWN;
		if (sink->take(sink->context, &event) < 0)
			return cli_fail("out of memory");
	}

	if (events == 0)
		return cli_fail("%s holds no events%s%s; 'phasectl run -o LOG' writes a log", name,
		                broken ? ": " : "", broken ? named[0].message : "");
	FOREACH(line, named, MIN(broken, NAMED_LINES_MAX))
		cli_warn("%s: %s; left out", name, line->message);
	if (broken > NAMED_LINES_MAX)
		cli_warn("%s: %ju more broken lines left out", name,
		         (uintmax_t)broken - NAMED_LINES_MAX);
	if (reader->cut)
		cli_warn("%s: line %ju is cut off; left out", name, (uintmax_t)reader->line);
	*sink->broken_lines += broken;
	return EXIT_SUCCESS;
}

static int read_log(const struct cli *cli, const struct source *source, size_t index,
                    const struct view_sink *sink)
{
	const char *name = source->logs.items[index];
	struct error error;
	CLEANUP(closep) int fd = source_open(cli, source, index, 0, &error);
	CLEANUP(log_reader_done) struct log_reader reader = { .fd = fd };

	if (fd < 0)
		return cli_fail("%s", error.message);
	if (source->stored && source->logs.n > 1 && lseek(fd, 0, SEEK_DATA) < 0)
		return EXIT_SUCCESS; /* a task that has only just begun */
	return read_events(&reader, streq(name, "-") ? "standard input" : name, sink);
}

int view_watch(const struct cli *cli, const struct watch_request *request, struct client **ret)
{
	CLEANUP(client_freep) struct client *client = NULL;
	struct error error;

	if (client_connect(cli->socket, &client, &error) < 0 ||
	    client_watch(client, request, &error) < 0)
		return cli_fail("%s", error.message);
	*ret = TAKE_PTR(client);
	return EXIT_SUCCESS;
}

int view_next_event(struct client *client, int timeout_ms, struct event_parser *parser,
                    struct event *ret, struct error *error)
{
	const char *line;
	size_t size;
	int r = client_next(client, timeout_ms, &line, &size, error);

	return r > 0 ? event_parse(parser, line, size, ret, error) ?: 1 : r;
}

static int read_live(const struct cli *cli, pid_t pid, const struct view_sink *sink)
{
	CLEANUP(event_parser_done) struct event_parser parser = { 0 };
	CLEANUP(client_freep) struct client *client = NULL;
	struct error error;
	struct event event;
	int r;

	if (view_watch(cli, &(struct watch_request){ .pid = pid, .backlog = true }, &client) != 0)
		return EXIT_FAILURE;

	while ((r = view_next_event(client, REPLAY_TIMEOUT_MS, &parser, &event, &error)) > 0)
		if (sink->take(sink->context, &event) < 0)
			return cli_fail("out of memory");
	if (r < 0)
		return cli_fail("%s", r == -EAGAIN ? "the daemon does not answer" : error.message);
	return EXIT_SUCCESS;
}

int view_read(const struct cli *cli, const char *argument, const struct view_sink *sink)
{
	CLEANUP(source_done) struct source source = { 0 };
	int status = source_find(cli, argument, &source);

	for (size_t i = 0; status == EXIT_SUCCESS && i < source.logs.n; i++)
		status = read_log(cli, &source, i, sink);
	return status == EXIT_SUCCESS && source.logs.n == 0 ? read_live(cli, source.pid, sink)
	                                                    : status;
}

static int add_to_run(void *run, const struct event *event)
{
	return run_add(run, event);
}

int view_load_all(const struct cli *cli, char *const *arguments, size_t n, struct run *run)
{
	const struct view_sink sink = { add_to_run, run, &run->broken_lines };

	FOREACH(argument, arguments, n)
		if (view_read(cli, *argument, &sink) != EXIT_SUCCESS)
			return EXIT_FAILURE;
	return run_settle(run) < 0 ? cli_fail("out of memory") : EXIT_SUCCESS;
}

int view_load(const struct cli *cli, const char *argument, struct run *run)
{
	return view_load_all(cli, (char *const *)&argument, 1, run);
}

const struct run_process *view_subject(const struct run *run, const char *argument)
{
	uint64_t pid = view_parse_pid(argument);

	FOREACH(job, run->jobs, pid > 0 ? run->n_jobs : 0)
		for (size_t i = (*job)->n_processes; i-- > 0;)
			if ((*job)->processes[i]->pid == pid &&
			    run_process_main_loop((*job)->processes[i]))
				return (*job)->processes[i];
	return run_lead(run);
}

int view_parse_loop(const char *command, const char *text, uint64_t *ret_id)
{
	if (parse_count(text, ret_id) < 0 || *ret_id == 0)
		return cli_usage(command,
		                 "--loop takes an id from 'phasectl explain --loops', not '%s'",
		                 text);
	return 0;
}

static int fail_untimed(const struct run_loop *loop, const char *argument)
{
	const struct event_loop *about = loop->about;
	struct phrase rounds = { "" };

	if (about->rounds > 0 && loop->period_ns > 0)
		rounds =
			phrase_format("; %ju round%s of about %s counted", (uintmax_t)about->rounds,
		                      plural(about->rounds), format_duration(loop->period_ns).text);
	return cli_fail(
		"%s has no steps of %s (%s%s): steps are kept only of main loops and of the levels that repeat them",
		argument, words_loop(loop).text, about->verdict ?: "none has ended", rounds.text);
}

int view_choose_loop(const struct run_process *process, uint64_t id, const char *argument,
                     const struct run_loop **ret)
{
	*ret = process ? run_process_loop(process, id) : NULL;
	if (!*ret)
		return cli_fail("%s has no loop %ju; 'phasectl explain --loops' lists them",
		                argument, (uintmax_t)id);
	return (*ret)->n_steps > 0 ? EXIT_SUCCESS : fail_untimed(*ret, argument);
}

int view_find_loop(const struct run *run, uint64_t id, const char *argument,
                   const struct run_process **ret_process, const struct run_loop **ret_loop)
{
	const struct run_process *best = NULL;

	FOREACH(job, run->jobs, run->n_jobs)
		FOREACH(process, (*job)->processes, (*job)->n_processes)
			if (run_process_loop(*process, id) &&
			    (!best || run_process_outweighs(*process, best)))
				best = *process;
	*ret_process = best;
	return view_choose_loop(best, id, argument, ret_loop);
}

int view_fail_no_loop(const struct run_process *process, const char *argument)
{
	const char *reason = process && process->status ? process->status->reason : NULL;

	if (process && !process->ended && view_parse_pid(argument) > 0)
		return cli_fail("%s has no steps yet%s%s; 'phasectl wait --loop %s' waits for them",
		                argument, reason ? ": " : "", reason ?: "", argument);
	return cli_fail("%s has no steps: no loop was found%s%s%s", argument, reason ? " (" : "",
	                reason ?: "", reason ? ")" : "");
}
