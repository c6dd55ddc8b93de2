/* SPDX-License-Identifier: MIT */

/*
 * Handlers only record what happened. After each event, manager_settle() writes to the clients that
 * it concerns and frees what is finished, so no handler has an object freed under it.
 */

#include "manager.h"
#include "client/protocol.h"
#include "compat/linux.h"
#include "compat/systemd.h"
#include "connection.h"
#include "log.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Some 3,000 iterations for one job; less for each of many, so that the broker stays small. */
#define REPLAY_BYTES_MAX (2 * MIB)
#define REPLAY_BYTES_MIN (32 * KIB)
#define REPLAY_BYTES_ALL (12 * MIB)

static size_t count_jobs(const struct manager *manager, uid_t account, bool with_finished)
{
	const struct job *job;
	size_t n = 0;

	TAILQ_FOREACH(job, &manager->jobs, link)
		n += job_account(job) == account &&
		     (with_finished || job->worker.child || job->gate);
	return n;
}

/* After a user has gained or lost a job. */
static void update_account(struct manager *manager, uid_t account)
{
	struct quota **quota = map_find(&manager->quotas, account);
	size_t n_own = count_jobs(manager, account, true), n = 0;
	struct job *job;

	TAILQ_FOREACH(job, &manager->jobs, link) {
		if (job_account(job) == account)
			job->max_bytes = manager->config.max_queued / MAX(n_own, 1);
		n++;
	}
	manager->replay_bytes =
		CLAMP(REPLAY_BYTES_ALL / MAX(n, 1), REPLAY_BYTES_MIN, REPLAY_BYTES_MAX);

	if (quota && n_own == 0) {
		quota_unref(*quota);
		map_remove(&manager->quotas, account);
	}
}

/* Finished jobs wait for their slowest reader, up to as many again as the user may run. */
static void drop_oldest_finished(struct manager *manager, uid_t account)
{
	struct cursor *cursor;
	struct job *job;

	if (count_jobs(manager, account, true) <= 2 * manager->config.max_jobs)
		return;
	TAILQ_FOREACH(job, &manager->jobs, link)
		if (job_account(job) == account && job_reap(job)) {
			LIST_FOREACH(cursor, &job->relay.cursors, link)
				cursor->overrun = *cursor->wake = true;
			return;
		}
}

struct job *manager_find(struct manager *manager, const struct identity *caller, pid_t pid)
{
	struct job *job, *holder = NULL;

	/* Only the first process is known for certain: the others are a worker's word. */
	TAILQ_FOREACH(job, &manager->jobs, link) {
		if (job->over || (job_pid(job) != pid && !relay_has_process(&job->relay, pid)) ||
		    !job_is_visible(job, caller))
			continue;
		if (job_pid(job) == pid && pidfd_is_alive(job->pidfd))
			return job;
		holder = job;
	}
	return holder;
}

static int read_target(pid_t pid, int pidfd, struct identity *ret, struct error *error)
{
	int r = identity_of(pid, ret);

	if (r >= 0 && ret->pid != pid)
		return error_set(error, -EINVAL, "%d is a thread; attach to its process, %d", pid,
		                 ret->pid);
	if (r == -ENOTSUP)
		return error_set(error, -EINVAL,
		                 "%d is a kernel thread; phased follows only user programs", pid);
	if (r == -EACCES)
		return error_set(
			error, -EPERM,
			"this daemon may not look at process %d, which is another user's or "
			"protected; use a daemon with privileges",
			pid);
	if (pidfd == -ENOSYS)
		return error_set(
			error, pidfd,
			"the daemon needs pidfd_open(), which this kernel lacks; use Linux 5.3 or later, or 'phasectl run' without the daemon");
	if (r >= 0 && pidfd < 0)
		r = pidfd;
	if (r == -ESRCH || (r >= 0 && !pidfd_is_alive(pidfd)))
		return error_set(error, -ESRCH, "no such process: %d; check the pid with 'ps'",
		                 pid);
	return r < 0 ? error_set(error, r, "the daemon cannot look at process %d: %m", pid) : 0;
}

static int authorise(struct manager *manager, const struct attachment *attachment, int pidfd,
                     struct clearance *ret, struct error *error)
{
	const struct job *other;
	enum verdict verdict;
	int r;

	*ret = (struct clearance){ .daemon = manager->self, .owner = attachment->owner };
	r = read_target(attachment->pid, pidfd, &ret->first, error);
	if (r < 0)
		return r;

	verdict = access_check(&ret->daemon, &ret->owner, &ret->first);
	if (verdict != ACCESS_GRANTED)
		return error_set(
			error, -EPERM,
			"permission denied: process %d %s; attach as a user who could debug it, "
			"or as root",
			attachment->pid, access_explain(verdict));

	other = manager_find(manager, &ret->owner, attachment->pid);
	if (other)
		return error_set(
			error, -EEXIST,
			"process %d is already attached, in the job of process %d; see it with "
			"'phasectl watch', or detach it first",
			attachment->pid, job_pid(other));
	return 0;
}

static int start_job(struct manager *manager, struct gate_config *target, struct job **ret)
{
	uid_t account = access_account(&target->clearance.owner);
	struct quota **quota = map_ensure(&manager->quotas, account);
	int r = -ENOMEM;

	if (quota && !*quota)
		*quota = quota_new_user();
	target->quota = quota ? *quota : NULL;
	if (target->quota)
		r = job_new(manager->event, &manager->config, target, manager->state, ret);
	if (r >= 0)
		TAILQ_INSERT_TAIL(&manager->jobs, *ret, link);
	if (r >= 0 && (*ret)->keeper)
		map_ensure(&manager->writers, account);

	update_account(manager, account);
	drop_oldest_finished(manager, account);
	return r;
}

int manager_attach(struct manager *manager, const struct attachment *attachment, struct job **ret,
                   struct error *error)
{
	struct attachment stored = *attachment;
	struct gate_config target = {
		.options = attachment->options,
		.done_fd = manager->wake_fd,
	};
	CLEANUP(closep) int opened = -1;
	struct connection *connection;
	struct job *job;
	int r;

	if (manager->stopping)
		return error_set(error, -EIO, "the daemon is stopping; try again once it is back");
	r = config_apply(&manager->config, &target.options, error);
	if (r < 0)
		return r;
	if (count_jobs(manager, access_account(&attachment->owner), false) >=
	    manager->config.max_jobs)
		return error_set(error, -EDQUOT,
		                 "you have reached the limit of %" PRIu64
		                 " jobs; detach one, or have max_jobs raised in phased.conf",
		                 manager->config.max_jobs);

	opened = compat_pidfd_open(attachment->pid);
	target.pidfd = opened < 0 ? -errno : opened;
	target.born_by_ns = stored.born_by_ns = stored.born_by_ns ?: clock_ns(CLOCK_BOOTTIME);
	r = authorise(manager, attachment, target.pidfd, &target.clearance, error);
	if (r < 0)
		return r;
	r = start_job(manager, &target, &job);
	if (r < 0)
		return error_set(error, r, "the daemon cannot start a worker: %m; try again later");

	log_line(LOG_INFO, "job %s: uid %u attached to process %d, worker %d", job_id(job),
	         attachment->owner.uids[ID_EFFECTIVE], job_pid(job), job->worker.pid);
	r = store_add(manager->state->running_fd, job_id(job), &stored);
	if (r < 0)
		log_line(LOG_WARNING, "job %s will not outlast a restart: %s", job_id(job),
		         strerror(-r));

	LIST_FOREACH(connection, &manager->connections, link)
		stream_offer(&connection->stream, job, &connection->caller);
	*ret = job;
	return 0;
}

static void remove_job(struct manager *manager, struct job *job)
{
	uid_t account = job_account(job);

	TAILQ_REMOVE(&manager->jobs, job, link);
	job_free(job);
	update_account(manager, account);
}

/* A turn handles one event. If that was a job's, so was the waking and the writing to readers. */
static void charge_turn(struct manager *manager)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct job *job;

	TAILQ_FOREACH(job, &manager->jobs, link) {
		if (job->served && job->gate)
			gate_charge(job->gate,
			            cpu_ns - manager->cpu_ns +
			                    (job->keeper ? keeper_take_cost(job->keeper) : 0));
		job->served = false;
	}
	manager->cpu_ns = cpu_ns;
}

void manager_settle(struct manager *manager)
{
	struct connection *next_connection = LIST_FIRST(&manager->connections);
	struct job *job, *next_job;

	TAILQ_FOREACH(job, &manager->jobs, link)
		job_reap(job);

	for (struct connection *c = next_connection; c; c = next_connection) {
		next_connection = LIST_NEXT(c, link);
		if (c->stream.ready && connection_advance(c) < 0)
			connection_free(c);
	}

	/* Only now, so that a burst costs nothing to a reader who keeps up. */
	for (job = TAILQ_FIRST(&manager->jobs); job; job = next_job) {
		next_job = TAILQ_NEXT(job, link);
		if (job_reap(job) && LIST_EMPTY(&job->relay.cursors))
			remove_job(manager, job);
		else
			relay_trim(&job->relay, manager->replay_bytes, job->max_bytes);
	}
	charge_turn(manager);
}

static int on_wake(sd_event_source *source, int fd, uint32_t events, void *context)
{
	eventfd_read(fd, &(eventfd_t){ 0 });
	return 0;
}

static bool is_being_stored(void *context, const char *id)
{
	const struct manager *manager = context;
	const struct job *job;

	TAILQ_FOREACH(job, &manager->jobs, link)
		if (job->keeper && streq(job_id(job), id))
			return true;
	return false;
}

int manager_new(sd_event *event, const struct config *config, const struct state *state,
                struct manager **ret)
{
	CLEANUP(manager_freep) struct manager *manager = calloc(1, sizeof(*manager));
	int r;

	if (!manager)
		return -ENOMEM;
	manager->event = event;
	manager->config = *config;
	manager->state = state;
	manager->history =
		(struct history){ state->history_fd, &manager->config, is_being_stored, manager };
	manager->writers = MAP_OF(bool);
	manager->quotas = MAP_OF(struct quota *);
	TAILQ_INIT(&manager->jobs);

	manager->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (manager->wake_fd < 0)
		return -errno;
	r = sd_event_add_io(event, &manager->wake, manager->wake_fd, EPOLLIN, on_wake, NULL);
	if (r >= 0)
		r = identity_of(getpid(), &manager->self);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(manager);
	return 0;
}

void manager_free(struct manager *manager)
{
	if (!manager)
		return;
	while (!LIST_EMPTY(&manager->connections))
		connection_free(LIST_FIRST(&manager->connections));
	while (!TAILQ_EMPTY(&manager->jobs))
		remove_job(manager, TAILQ_FIRST(&manager->jobs));
	map_done(&manager->quotas);
	map_done(&manager->writers);
	compat_source_drop(manager->wake);
	closep(&manager->wake_fd);
	free(manager);
}

void manager_stop(struct manager *manager)
{
	struct job *job;

	manager->stopping = true;
	TAILQ_FOREACH(job, &manager->jobs, link)
		if (!job->stopping) {
			job->resumes = true;
			job_stop(job, END_DAEMON_STOPPED);
		}
}
