/* SPDX-License-Identifier: MIT */
#include "view/feed.h"
#include "util/fd.h"
#include "view/load.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

void event_feed_done(struct event_feed *feed)
{
	client_freep(&feed->client);
	event_parser_done(&feed->parser);
	log_reader_done(&feed->reader);
	closep(&feed->reader.fd);
}

static int open_log(struct event_feed *feed)
{
	int fd = open(streq(feed->path, "-") ? "/dev/stdin" : feed->path,
	              O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return -errno;
	log_reader_done(&feed->reader);
	closep(&feed->reader.fd);
	feed->reader = (struct log_reader){ .fd = fd, .follow = true };
	return 0;
}

int event_feed_open(struct event_feed *feed, const struct cli *cli, const char *argument,
                    bool backlog)
{
	struct watch_request request = { argument ? view_parse_pid(argument) : 0, backlog, true };

	if (!argument || request.pid > 0)
		return view_watch(cli, &request, &feed->client);

	feed->path = argument;
	return open_log(feed) < 0 ? cli_fail("cannot open %s: %m", argument) : EXIT_SUCCESS;
}

/* A run that starts puts the earlier log aside, and writes a new one under its name. */
static bool is_replaced(const struct event_feed *feed)
{
	struct stat named, held;

	return stat(feed->path, &named) == 0 && fstat(feed->reader.fd, &held) == 0 &&
	       (named.st_dev != held.st_dev || named.st_ino != held.st_ino);
}

static int next_of_log(struct event_feed *feed, struct run *run, struct event *ret,
                       struct error *error)
{
	int r;

	while ((r = log_reader_next(&feed->reader, ret, error)) == -EBADMSG)
		run->broken_lines++;
	if (r == 0 && run->n_jobs == 0 && run->broken_lines > 0)
		return error_set(error, -EBADMSG,
		                 "this is no event log; 'phasectl run -o LOG' writes one");
	if (r != 0 || !is_replaced(feed))
		return r;

	r = open_log(feed);
	if (r < 0)
		return error_set(error, r, "cannot open %s: %m", feed->path);
	run_done(run);
	return next_of_log(feed, run, ret, error);
}

int event_feed_next(struct event_feed *feed, struct run *run, struct event *ret,
                    struct error *error)
{
	int r = 0;

	if (feed->path)
		r = next_of_log(feed, run, ret, error);
	else if (feed->client &&
	         (r = view_next_event(feed->client, 0, &feed->parser, ret, error)) == 0)
		client_free(TAKE_PTR(feed->client));
	if (r > 0 && run_add(run, ret) < 0)
		return error_set(error, -ENOMEM, "%m");
	return r == -EAGAIN ? 0 : r;
}
