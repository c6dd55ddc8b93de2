/* SPDX-License-Identifier: MIT */
#include "view/feed.h"
#include "util/array.h"
#include "util/fd.h"
#include "view/load.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_logs(struct event_feed *feed)
{
	FOREACH(reader, feed->readers, feed->n_readers) {
		log_reader_done(*reader);
		closep(&(*reader)->fd);
		free(*reader);
	}
	feed->n_readers = feed->turn = 0;
}

void event_feed_done(struct event_feed *feed)
{
	client_freep(&feed->client);
	event_parser_done(&feed->parser);
	close_logs(feed);
	free(feed->readers);
	source_done(&feed->source);
}

/* Those of the source that are not open yet. */
static int open_logs(struct event_feed *feed, struct error *error)
{
	while (feed->n_readers < feed->source.logs.n) {
		CLEANUP(closep)
		int fd = source_open(feed->cli, &feed->source, feed->n_readers, O_NONBLOCK, error);
		struct log_reader *reader;

		if (fd < 0)
			return fd;
		if (ARRAY_RESERVE(feed->readers, feed->capacity, feed->n_readers + 1) < 0 ||
		    !(reader = malloc(sizeof(*reader))))
			return error_set(error, -ENOMEM, "%m");
		*reader = (struct log_reader){ .fd = TAKE_FD(fd), .follow = true };
		feed->readers[feed->n_readers++] = reader;
	}
	return 0;
}

int event_feed_open(struct event_feed *feed, const struct cli *cli, const char *argument,
                    bool backlog)
{
	struct error error;

	feed->cli = cli;
	if (source_find(cli, argument, &feed->source) != EXIT_SUCCESS)
		return EXIT_FAILURE;
	if (feed->source.logs.n == 0)
		return view_watch(cli, &(struct watch_request){ feed->source.pid, backlog, true },
		                  &feed->client);
	return open_logs(feed, &error) < 0 ? cli_fail("%s", error.message) : EXIT_SUCCESS;
}

/*
 * A run that starts puts the earlier log aside, and writes a new one under its name. A stored log
 * shrinks when its end is packed.
 */
static bool is_rewritten(const struct event_feed *feed, size_t index)
{
	int fd = feed->readers[index]->fd;
	struct stat named, held;

	if (fstat(fd, &held) < 0 || !S_ISREG(held.st_mode))
		return false;
	return held.st_size < lseek(fd, 0, SEEK_CUR) ||
	       (!feed->source.stored && stat(feed->source.logs.items[index], &named) == 0 &&
	        (named.st_dev != held.st_dev || named.st_ino != held.st_ino));
}

static int next_of_logs(struct event_feed *feed, struct run *run, struct event *ret,
                        struct error *error)
{
	int r;

	for (; feed->turn < feed->n_readers; feed->turn++) {
		while ((r = log_reader_next(feed->readers[feed->turn], ret, error)) == -EBADMSG)
			run->broken_lines++;
		if (r != 0)
			return r;
		if (is_rewritten(feed, feed->turn)) {
			close_logs(feed);
			run_done(run);
			return open_logs(feed, error) ?: next_of_logs(feed, run, ret, error);
		}
	}

	feed->turn = 0;
	if (run->n_jobs == 0 && run->broken_lines > 0)
		return error_set(error, -EBADMSG,
		                 "this is no event log; 'phasectl run -o LOG' writes one");
	if (feed->source.folder)
		log_names_add_folder(&feed->source.logs, feed->source.folder);
	return open_logs(feed, error);
}

int event_feed_next(struct event_feed *feed, struct run *run, struct event *ret,
                    struct error *error)
{
	int r = 0;

	if (feed->n_readers > 0)
		r = next_of_logs(feed, run, ret, error);
	else if (feed->client &&
	         (r = view_next_event(feed->client, 0, &feed->parser, ret, error)) == 0)
		client_free(TAKE_PTR(feed->client));
	if (r > 0 && run_add(run, ret) < 0)
		return error_set(error, -ENOMEM, "%m");
	return r == -EAGAIN ? 0 : r;
}
