/* SPDX-License-Identifier: MIT */

/*
 * A job is over when its worker sends `end`, reports a failure, dies, falls silent or sends
 * nonsense. In the last three cases the broker kills it and writes the `end` itself. Nothing here
 * waits for a process or frees the job: the manager does that between events.
 */

#include "job.h"
#include "client/protocol.h"
#include "compat/systemd.h"
#include "log.h"
#include "store.h"
#include "util/clock.h"
#include "util/fd.h"
#include "worker/worker.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <systemd/sd-id128.h>
#include <unistd.h>

static void job_finish(struct job *job)
{
	job->over = true;
	job->stopping = true;
	job->worker.channel = compat_source_drop(job->worker.channel);
	gate_close(job->gate);
	if (!job->resumes)
		store_remove(job->state->running_fd, job_id(job));
	relay_wake(&job->relay);
}

static void job_abort(struct job *job, const char *reason, const char *what)
{
	log_line(LOG_WARNING, "job %s of process %d is lost: its worker %s", job_id(job),
	         job_pid(job), what);
	program_kill(&job->worker);

	if (job->relay.started)
		relay_end(&job->relay, clock_ns(CLOCK_MONOTONIC), reason);
	else
		job->failure =
			error_set(&job->error, -EIO,
		                  "the worker for process %d %s; the process is unharmed, and "
		                  "'journalctl -u phased' may say more",
		                  job_pid(job), what);
	job_finish(job);
}

static int job_take_message(struct job *job, const char *text, size_t size)
{
	char *message;
	long code;

	if (*text == WORKER_ALIVE)
		return 0;
	if (*text != WORKER_FAILED || job->relay.started)
		return relay_append(&job->relay, text, size);

	code = strtol(text + 1, &message, 10);
	if (code <= 0 || code > EHWPOISON || *message != ' ')
		return -EBADMSG;
	job->failure =
		error_set(&job->error, code == EACCES ? -EPERM : (int)-code, "%s", message + 1);
	return 0;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *context)
{
	char text[EVENT_SIZE_MAX + 1];
	struct job *job = CONTAINER_OF(context, struct job, worker);
	ssize_t size = recv(fd, text, EVENT_SIZE_MAX, MSG_DONTWAIT | MSG_TRUNC);

	job->served = true;

	/* A worker that ends with our request unread resets the socket. Its events still follow. */
	if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return 0;
	if (size <= 0) {
		job_abort(job, END_WORKER_DIED, "died");
		return 0;
	}

	text[MIN((size_t)size, EVENT_SIZE_MAX)] = '\0';
	if ((size_t)size > EVENT_SIZE_MAX || job_take_message(job, text, size) < 0) {
		job_abort(job, END_WORKER_FAILED, "sent a malformed message");
	} else if (job->failure < 0) {
		log_line(LOG_NOTICE, "job %s did not start: %s", job_id(job), job->error.message);
		job_finish(job);
	} else if (job->relay.ended) {
		log_line(LOG_INFO, "job %s of process %d ended", job_id(job), job_pid(job));
		job_finish(job);
	} else if (!job->stopping) {
		job->heard_ns = clock_ns(CLOCK_MONOTONIC);
	}
	return 0;
}

static void job_release(struct job *job)
{
	job->released = true;
	job->timer = compat_source_drop(job->timer);
	relay_wake(&job->relay);
}

static bool has_unread_message(const struct job *job)
{
	struct pollfd channel = { .fd = sd_event_source_get_io_fd(job->worker.channel),
		                  .events = POLLIN };

	return poll(&channel, 1, 0) > 0;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *context)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct job *job = context;

	/* Then the delay is the broker's. */
	if (!job->stopping && (has_unread_message(job) || gate_is_queued(job->gate)))
		job->heard_ns = now_ns;
	if (now_ns < job->heard_ns + job->timeout_ns) {
		sd_event_source_set_time(source, (job->heard_ns + job->timeout_ns) / NS_PER_US + 1);
		return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
	}

	if (!job->over)
		job_abort(job, END_WORKER_HUNG, "stopped answering and was killed");
	else
		program_kill(&job->worker);
	job_release(job);
	return 0;
}

DEFINE_CLEANUP(struct job *, job_free);

int job_new(sd_event *event, const struct config *config, const struct gate_config *target,
            const struct state *state, struct job **ret)
{
	const struct clearance *clearance = &target->clearance;
	CLEANUP(job_freep) struct job *job = NULL;
	CLEANUP(closep) int gate_fd = -1;
	struct worker_setup setup;
	sd_id128_t id;
	int r;

	r = sd_id128_randomize(&id);
	if (r < 0)
		return r;
	memset(&setup, 0, sizeof(setup)); /* the padding too */
	sd_id128_to_string(id, setup.job_id);
	setup.options = target->options;
	setup.pid = clearance->first.pid;
	setup.uid = clearance->first.uids[ID_EFFECTIVE];
	setup.gid = clearance->first.gids[ID_EFFECTIVE];
	setup.memory_bytes = config->worker_memory;
	setup.locked_bytes = config->worker_locked_memory;

	job = calloc(1, sizeof(*job));
	if (!job)
		return -ENOMEM;
	relay_init(&job->relay, setup.job_id);
	job->clearance = *clearance;
	job->state = state;
	job->served = true;
	job->heard_ns = clock_ns(CLOCK_MONOTONIC);
	job->timeout_ns = config->worker_timeout;
	job->pidfd = fcntl(target->pidfd, F_DUPFD_CLOEXEC, 0);
	if (job->pidfd < 0)
		return -errno;

	r = sd_event_add_time(event, &job->timer, CLOCK_MONOTONIC,
	                      (clock_ns(CLOCK_MONOTONIC) + job->timeout_ns) / NS_PER_US, 0,
	                      on_timer, job);
	if (r < 0)
		return r;
	gate_fd = gate_new(target, &job->gate);
	if (gate_fd < 0)
		return gate_fd;
	r = program_start(&job->worker, event, state->worker_fd,
	                  &(struct program_config){ WORKER_NAME, &setup, sizeof(setup), &gate_fd, 1,
	                                            on_message });
	if (r < 0)
		return r;
	if (state->history_fd >= 0 && config->history)
		job->keeper = keeper_new(event, state, &job->relay, job_account(job),
		                         config->history_size);
	*ret = TAKE_PTR(job);
	return 0;
}

void job_free(struct job *job)
{
	program_done(&job->worker);
	keeper_free(job->keeper);
	compat_source_drop(job->timer);
	gate_free(job->gate);
	relay_done(&job->relay);
	closep(&job->pidfd);
	free(job);
}

void job_stop(struct job *job, const char *reason)
{
	if (job->stopping)
		return;
	job->stopping = true;
	job->heard_ns = clock_ns(CLOCK_MONOTONIC);
	send(sd_event_source_get_io_fd(job->worker.channel), reason, strlen(reason),
	     MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* One unread request serves all, and leaves room for the one to stop. */
void job_ask_stacks(struct job *job)
{
	int unread = 0;

	if (!job->stopping &&
	    ioctl(sd_event_source_get_io_fd(job->worker.channel), SIOCOUTQ, &unread) == 0 &&
	    (unread == 0 || !job->asked))
		job->asked = send(sd_event_source_get_io_fd(job->worker.channel),
		                  &(char){ WORKER_STACKS }, 1, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool job_reap(struct job *job)
{
	if (job->keeper)
		keeper_advance(job->keeper, job->over);
	if (job->keeper && keeper_is_done(job->keeper))
		keeper_free(TAKE_PTR(job->keeper));
	if (!job->over)
		return false;
	if (job->gate && gate_is_done(job->gate))
		gate_free(TAKE_PTR(job->gate));
	if (job->gate || job->worker.child || job->keeper)
		return false;
	if (!job->released)
		job_release(job);
	return true;
}

/*
 * The gate admits only what the first process could reach, so whoever may see that one may see all.
 * For others than the owner it must also still be theirs to see.
 */
bool job_is_visible(const struct job *job, const struct identity *caller)
{
	const struct clearance *clearance = &job->clearance;
	struct identity now;
	int r;

	if (access_check(&clearance->daemon, caller, &clearance->first) != ACCESS_GRANTED)
		return false;
	if (caller->uids[ID_EFFECTIVE] == clearance->owner.uids[ID_EFFECTIVE])
		return true;

	r = identity_of(job_pid(job), &now);
	if (r == -ESRCH || !pidfd_is_alive(job->pidfd))
		return true;
	return r >= 0 && access_check(&clearance->daemon, caller, &now) == ACCESS_GRANTED;
}
