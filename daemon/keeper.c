/* SPDX-License-Identifier: MIT */
#include "keeper.h"
#include "compat/systemd.h"
#include "history.h"
#include "history/setup.h"
#include "log.h"
#include "packet.h"
#include "program.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <sys/socket.h>

struct keeper {
	sd_event *event;
	const struct state *state;
	uid_t account;
	struct keeper_setup setup;

	struct relay *relay; /* NULL once the cursor is closed */
	struct cursor cursor;
	bool ready;
	struct buffer message;
	enum {
		LOG_OPEN,
		LOG_STOPPING,
		LOG_STOPPED
	} log;

	struct program program;
	uint64_t cpu_ns;
};

struct keeper *keeper_new(sd_event *event, const struct state *state, struct relay *relay,
                          uid_t account, uint64_t size_max)
{
	struct keeper *keeper = malloc(sizeof(*keeper));

	if (!keeper)
		return NULL;
	*keeper = (struct keeper){ event,   state,
		                   account, { size_max },
		                   relay,   .cursor = { .follow = true, .wake = &keeper->ready } };
	cursor_open(&keeper->cursor, relay);
	return keeper;
}

static void keeper_close(struct keeper *keeper)
{
	if (TAKE_PTR(keeper->relay))
		cursor_close(&keeper->cursor);
	keeper->program.channel = compat_source_drop(keeper->program.channel);
	buffer_done(&keeper->message);
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	keeper_close(keeper);
	program_done(&keeper->program);
	free(keeper);
}

static int on_channel(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct keeper *keeper = CONTAINER_OF(context, struct keeper, program);

	keeper->ready = true;
	if (events & (EPOLLHUP | EPOLLERR)) {
		log_line(LOG_WARNING, "the log of job %s ends here: its keeper died",
		         keeper->relay->job_id);
		keeper_close(keeper);
	}
	return 0;
}

static int keeper_start(struct keeper *keeper)
{
	CLEANUP(closep) int log_fd = -1, digest_fd = -1;
	int r = history_create(keeper->state->history_fd, keeper->account, keeper->relay->job_id,
	                       &log_fd, &digest_fd);

	return r
	               ?: program_start(&keeper->program, keeper->event, keeper->state->keeper_fd,
	                                &(struct program_config){
						KEEPER_NAME, &keeper->setup, sizeof(keeper->setup),
						(int[]){ log_fd, digest_fd }, 2, on_channel });
}

/* Returns -EAGAIN while the socket is full. */
static int keeper_send(struct keeper *keeper)
{
	struct buffer *message = &keeper->message;

	for (;;) {
		if (message->size == 0 && keeper->log == LOG_STOPPING) {
			buffer_append(message, &(char){ KEEPER_FULL }, 1);
			keeper->log = LOG_STOPPED;
		} else if (message->size == 0) {
			while (message->size < KEEPER_BATCH &&
			       cursor_read(&keeper->cursor, keeper->relay, message))
				;
		}
		if (message->failed || keeper->cursor.overrun)
			return -ENOBUFS;
		if (message->size == 0)
			return 0;
		if (send(sd_event_source_get_io_fd(keeper->program.channel), message->data,
		         message->size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return -errno;
		message->size = 0;
	}
}

void keeper_advance(struct keeper *keeper, bool over)
{
	int r = 0;

	if (!keeper->relay || !keeper->ready)
		return;

	keeper->ready = false;
	if (keeper->relay->started && !keeper->program.channel)
		r = keeper_start(keeper);
	if (r == 0 && keeper->program.channel) {
		r = keeper_send(keeper);
		sd_event_source_set_io_events(keeper->program.channel, r == -EAGAIN ? EPOLLOUT : 0);
		if (r == -EAGAIN)
			return;
	}
	if (r < 0)
		log_line(LOG_WARNING, "job %s goes on, but cannot be stored: %s",
		         keeper->relay->job_id, strerror(-r));
	if (r < 0 || over)
		keeper_close(keeper);
}

bool keeper_is_done(const struct keeper *keeper)
{
	return !keeper->relay && !keeper->program.child;
}

bool keeper_stop_log(struct keeper *keeper)
{
	if (keeper->log != LOG_OPEN)
		return false;
	keeper->log = LOG_STOPPING;
	return keeper->ready = true;
}

uint64_t keeper_take_cost(struct keeper *keeper)
{
	uint64_t before_ns = keeper->cpu_ns;
	clockid_t clock;

	if (keeper->program.child && clock_getcpuclockid(keeper->program.pid, &clock) == 0)
		keeper->cpu_ns = MAX(before_ns, clock_ns(clock));
	return keeper->cpu_ns - before_ns;
}
