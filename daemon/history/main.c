/* SPDX-License-Identifier: MIT */

/* Stores one job. It can open nothing, and outlives a broker that crashes by one last write. */

#include "compat/linux.h"
#include "confine.h"
#include "history/setup.h"
#include "insight/digest.h"
#include "log.h"
#include "log/thinner.h"
#include "log/writer.h"
#include "packet.h"
#include "program.h"
#include "util/clock.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

struct keeper {
	struct event_parser parser;
	struct thinner thinner;
	struct log_writer writer;
	struct digest digest;
	uint64_t flush_ns; /* 0 while nothing waits to be written */
};

static void store(void *context, struct event *event)
{
	struct keeper *keeper = context;

	log_writer_take(&keeper->writer, event);
	digest_add(&keeper->digest, event);
}

static void flush(struct keeper *keeper)
{
	int r;

	thinner_flush(&keeper->thinner);
	r = log_writer_flush(&keeper->writer);
	if (r < 0)
		log_line(LOG_WARNING, "the log of job %s ends here, and the job goes on: %s",
		         keeper->thinner.job_id, strerror(-r));
	keeper->flush_ns = 0;
}

static void take_lines(struct keeper *keeper, const char *text, size_t size)
{
	struct event event;

	for (const char *end = text + size, *next; text < end; text = next) {
		next = (const char *)memchr(text, '\n', end - text) ?: end - 1;
		if (event_parse(&keeper->parser, text, ++next - text, &event, NULL) == 0)
			thinner_add(&keeper->thinner, &event);
	}
	keeper->flush_ns = keeper->flush_ns ?: clock_ns(CLOCK_MONOTONIC) + LOG_FLUSH_MS * NS_PER_MS;
}

static bool take_message(struct keeper *keeper)
{
	static char text[KEEPER_BATCH + 2 * EVENT_SIZE_MAX];
	ssize_t size = TEMP_FAILURE_RETRY(recv(PROGRAM_FD, text, sizeof(text), 0));

	if (size > 0 && *text == KEEPER_FULL) {
		flush(keeper);
		log_writer_stop(&keeper->writer, -EDQUOT);
	} else if (size > 0) {
		take_lines(keeper, text, size);
	}
	return size > 0;
}

static void keep(int log_fd, int digest_fd)
{
	struct keeper keeper = { .thinner.sink = { store, &keeper } };
	struct pollfd channel = { .fd = PROGRAM_FD, .events = POLLIN };

	log_writer_init(&keeper.writer, log_fd);
	digest_init(&keeper.digest, digest_fd);
	for (;;) {
		int left_ms =
			(int)(less_by(keeper.flush_ns, clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS);

		if (keeper.flush_ns && left_ms == 0)
			flush(&keeper);
		else if (poll(&channel, 1, keeper.flush_ns ? left_ms : -1) > 0 &&
		         !take_message(&keeper))
			break;
	}
	flush(&keeper);
	digest_write(&keeper.digest);
}

static int confine(const struct keeper_setup *setup)
{
	static const char *const calls[] = { "ftruncate", "pwrite64", NULL };

	signal(SIGXFSZ, SIG_IGN);
	return confine_limit(RLIMIT_FSIZE, setup->size_max) ?: confine_ids(geteuid(), getegid()) ?: confine_calls(calls, NULL, 0);
}

static int keeper_main(void)
{
	struct keeper_setup setup;
	int fds[HANDLE_FDS_MAX];
	int r;

	prctl(PR_SET_NAME, KEEPER_NAME);
	compat_close_from(PROGRAM_FD + 1);
	if (packet_receive(PROGRAM_FD, &setup, sizeof(setup), fds) != 2) {
		log_line(LOG_ERR, KEEPER_NAME " is started by phased(8), not by hand");
		return EXIT_FAILURE;
	}
	r = confine(&setup);
	if (r < 0) {
		log_line(LOG_ERR, "cannot confine " KEEPER_NAME ": %s", strerror(-r));
		return EXIT_FAILURE;
	}
	keep(fds[0], fds[1]);
	return EXIT_SUCCESS;
}

/* Without exit handlers, as a worker. */
int main(void)
{
	_exit(keeper_main());
}
