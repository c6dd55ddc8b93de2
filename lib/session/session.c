/* SPDX-License-Identifier: MIT */
#include "session/session.h"
#include "insight/sentry.h"
#include "kernel/proc.h"
#include "session/advisers.h"
#include "session/host.h"
#include "session/polls.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

/* Asking the broker for its CPU time costs some, too. */
#define BROKER_COST_INTERVAL_NS (2 * NS_PER_S)

struct session {
	struct control control;
	struct target_reader reader;
	struct handle_provider *provider;
	struct live *live;
	struct advisers advisers;
	struct recorder *recorder;
	struct sentry sentry;
	struct engine *engine;
	struct pipeline *pipeline;
	struct polls *polls; /* NULL where watchpoints do no harm */
	int polls_fd;        /* a timer */
	int epoll_fd;        /* of that and the live source */

	struct host host;
	struct event_sources sources;
	char reason[768];
	const char *counter_names[RECORD_COUNTERS_MAX];
	struct costs costs;
	uint64_t broker_cpu_ns;
	uint64_t next_broker_ns;
	bool finished;
};

static struct session *session_of(struct control *control)
{
	return CONTAINER_OF(control, struct session, control);
}

static double set_rate(struct control *control, double rate_hz, bool stacks)
{
	return live_set_rate(session_of(control)->live, rate_hz, stacks);
}

static int marker_set(struct control *control, const struct marker_request *request)
{
	struct session *session = session_of(control);

	if (session->polls && request->data && request->function)
		return polls_set(session->polls, request);
	return breakpoints_set(live_breakpoints(session->live), request);
}

static int marker_extend(struct control *control, uint64_t id, uint32_t hits, uint64_t *ret_time_ns)
{
	struct session *session = session_of(control);
	int r = polls_has(session->polls, id)
	                ? polls_extend(session->polls, id, hits)
	                : breakpoints_extend(live_breakpoints(session->live), id, hits);

	*ret_time_ns = clock_ns(CLOCK_MONOTONIC);
	return r;
}

static void marker_wake(struct control *control, uint64_t id, bool wake)
{
	struct session *session = session_of(control);

	if (polls_has(session->polls, id))
		polls_wake(session->polls, id, wake);
	else
		breakpoints_wake(live_breakpoints(session->live), id, wake);
}

static void marker_clear(struct control *control, uint64_t id)
{
	struct session *session = session_of(control);

	if (polls_has(session->polls, id))
		polls_clear(session->polls, id);
	else
		breakpoints_clear(live_breakpoints(session->live), id);
}

static void inspect(struct control *control, pid_t pid, enum inspection inspection)
{
	live_inspect(session_of(control)->live, pid, inspection);
}

static int advise(struct control *control, const struct advice_request *request,
                  const struct fetch *fetch)
{
	return advisers_send(&session_of(control)->advisers, request, fetch);
}

/* A process is often gone by the time that we hear of it, and then not worth a broker's time. */
static int open_handle(struct target_reader *reader, const struct handle_request *request)
{
	struct session *session = CONTAINER_OF(reader, struct session, reader);

	return proc_has_thread(request->pid, request->tid)
	               ? handle_open_fd(session->provider, request)
	               : -ESRCH;
}

static int open_proc(struct target_reader *reader, pid_t pid, enum proc_file file)
{
	struct handle_request request = {
		.kind = HANDLE_PROC, .pid = pid, .tid = pid, .file = file
	};

	return open_handle(reader, &request);
}

static struct handle_request request_for_mapping(enum handle_kind kind, pid_t pid,
                                                 const struct record_mmap *mmap)
{
	return (struct handle_request){
		.kind = kind,
		.pid = pid,
		.tid = pid,
		.address = mmap->start,
		.end = mmap->end,
	};
}

/* The provider only finds the file. Opening it here grants nothing that we could not read. */
static int open_mapped(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap)
{
	struct handle_request request = request_for_mapping(HANDLE_MAPPED_FILE, pid, mmap);
	CLEANUP(closep) int found = open_handle(reader, &request);

	return found < 0 ? found : fd_reopen_regular(found);
}

static size_t open_debug(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap,
                         const struct debuglink *link, int ret[static DEBUGLINK_PLACES])
{
	struct handle_provider *provider = CONTAINER_OF(reader, struct session, reader)->provider;
	struct handle_request request = request_for_mapping(HANDLE_DEBUG_FILES, pid, mmap);
	struct handle_reply reply;

	request.link = *link;
	if (provider->open(provider, &request, &reply) < 0)
		return 0;
	memcpy(ret, reply.fds, reply.n_fds * sizeof(*ret));
	return reply.n_fds;
}

static void guide(struct target_reader *reader, pid_t pid, const struct chain_guide *guide)
{
	live_guide(CONTAINER_OF(reader, struct session, reader)->live, pid, guide);
}

/* Each thread takes a descriptor, and the usual soft limit is 1,024. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void describe_sources(struct session *session)
{
	const struct handle_sources *found = live_sources(session->live);
	const struct pmu_plan *plan = &found->plan;

	snprintf(session->reason, sizeof(session->reason), "%s%s%s", plan->reason,
	         plan->reason[0] && found->bpf_reason[0] ? "; " : "", found->bpf_reason);
	session->sources = (struct event_sources){
		.code = plan->code,
		.memory = plan->memory,
		.transport = found->bpf && pmu_plan_is_timer(plan) ? "bpf" : "perf",
		.accounting = found->bpf ? ACCOUNTING_EXACT : ACCOUNTING_COARSE,
		.reason = session->reason[0] ? session->reason : NULL,
	};
	for (size_t i = 0; i < plan->n_counters; i++)
		session->counter_names[i] = plan->counter_names[i];
	session->costs = found->costs;
}

static int start_engine(struct session *session, const struct session_config *config)
{
	struct engine_config engine = {
		.options = config->options,
		.job_id = config->job_id,
		.pid = config->pid,
		.time_ns = live_start_ns(session->live),
		.start = host_describe(&session->host, config->pid, config->command),
		.counter_names = session->counter_names,
		.n_counters = live_sources(session->live)->plan.n_counters,
		.control = &session->control,
		.sink = sentry_init(&session->sentry, config->sink),
	};
	const struct event_slurm slurm = { config->options->slurm_job, config->options->slurm_step,
		                           config->options->slurm_name,
		                           config->options->slurm_limit_ns };
	uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - engine.time_ns;
	int r;

	engine.start.realtime_ns = clock_ns(CLOCK_REALTIME) - age_ns;
	engine.start.sources = &session->sources;
	engine.start.slurm = slurm.job ? &slurm : NULL;
	if (config->recording &&
	    (r = recorder_new(&engine, config->recording, &session->recorder)) < 0)
		return r;
	if ((r = engine_new(&engine, &session->engine)) < 0 ||
	    (r = pipeline_new(session->engine, &session->reader, &session->pipeline)) < 0)
		return r;
	pipeline_record(session->pipeline, session->recorder);
	if (streq(config->options->memory_source, "none"))
		pipeline_ignore_addresses(session->pipeline);
	return 0;
}

/* A reading takes far less than a tick, so it has a timer of its own. */
static int start_polls(struct session *session, double budget)
{
	struct epoll_event wake = { .events = EPOLLIN };

	session->polls = polls_new(session->live, session->pipeline, budget);
	session->polls_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (!session->polls || session->polls_fd < 0 || session->epoll_fd < 0)
		return -errno;

	if (epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, live_fd(session->live), &wake) < 0)
		return -errno;
	wake.data.u32 = true;
	return epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, session->polls_fd, &wake) < 0 ? -errno
	                                                                                 : 0;
}

int session_new(const struct session_config *config, struct session **ret, struct error *error)
{
	CLEANUP(session_freep) struct session *session = calloc(1, sizeof(*session));
	int r;

	if (!session)
		return error_set(error, -ENOMEM, "%m");
	session->control = (struct control){
		.set_rate = set_rate,
		.marker_set = marker_set,
		.marker_extend = marker_extend,
		.marker_wake = marker_wake,
		.marker_clear = marker_clear,
		.inspect = inspect,
		.advise = advise,
	};
	session->reader = (struct target_reader){ open_proc, open_mapped, open_debug, guide };
	session->provider = config->provider;
	session->polls_fd = session->epoll_fd = -1;

	raise_file_limit();
	r = live_new(config->provider, config->pid, config->command, &session->live, error);
	if (r < 0)
		return r;
	session->advisers = (struct advisers){ config->provider, session->live, MAP_OF(int) };
	describe_sources(session);
	r = start_engine(session, config);
	if (r == 0 && session->costs.watch_slows_copies)
		r = start_polls(session, config->options->budget);
	if (r < 0)
		return error_set(error, r, "cannot start the analysis: %m");

	live_wake_at(session->live, 0);
	*ret = TAKE_PTR(session);
	return 0;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	engine_free(session->engine);
	sentry_done(&session->sentry);
	polls_free(session->polls);
	closep(&session->polls_fd);
	closep(&session->epoll_fd);
	recorder_free(session->recorder);
	pipeline_free(session->pipeline);
	advisers_done(&session->advisers);
	live_free(session->live);
	free(session);
}

int session_fd(const struct session *session)
{
	return session->polls ? session->epoll_fd : live_fd(session->live);
}

static void take_record(void *context, const struct record *record)
{
	struct session *session = context;

	if (record->type == RECORD_EXEC ||
	    (record->type == RECORD_EXIT && record->pid == record->tid))
		advisers_close(&session->advisers, record->pid);
	if (record->type == RECORD_FAULT)
		session->costs = live_sources(session->live)->costs;
	pipeline_feed(session->pipeline, record);
}

/* Of our threads only this one counts: what an adviser does is work for the job. */
static void count_cpu(struct session *session, uint64_t now_ns, bool last)
{
	const struct handle_request request = { .kind = HANDLE_COST };
	struct handle_reply reply;

	if ((last || now_ns >= session->next_broker_ns) &&
	    session->provider->open(session->provider, &request, &reply) == 0) {
		session->broker_cpu_ns = reply.cpu_ns;
		session->next_broker_ns = now_ns + BROKER_COST_INTERVAL_NS;
	}
	session->costs.own_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + session->broker_cpu_ns;
}

/* `reason` is NULL unless the job is to end whatever its processes do. */
static void advance(struct session *session, const char *reason)
{
	struct advice_result result;
	uint64_t now_ns, next_ns;
	bool last;

	if (session->finished)
		return;
	now_ns = live_drain(session->live, &(struct record_sink){ take_record, session });
	while (advisers_receive(&session->advisers, &result)) {
		recorder_advised(session->recorder, &result);
		engine_advised(session->engine, &result);
	}

	last = reason || live_is_over(session->live);
	count_cpu(session, now_ns, last);
	recorder_tick(session->recorder, now_ns, &session->costs);
	next_ns = engine_tick(session->engine, now_ns, &session->costs);
	if (!last) {
		live_wake_at(session->live, next_ns);
		return;
	}
	reason = live_is_over(session->live) ? "exit" : reason;
	recorder_finish(session->recorder, now_ns, reason);
	engine_finish(session->engine, now_ns, reason);
	recorder_close(session->recorder);
	session->finished = true;
	advisers_done(&session->advisers);
	live_release(session->live);
}

static bool only_polls_are_due(const struct session *session)
{
	struct epoll_event wakes[2];

	return epoll_wait(session->epoll_fd, wakes, ELEMENTSOF(wakes), 0) == 1 && wakes[0].data.u32;
}

void session_dispatch(struct session *session)
{
	uint64_t next_ns;

	if (!session->polls || session->finished || polls_run(session->polls) ||
	    !only_polls_are_due(session))
		advance(session, NULL);
	if (!session->polls)
		return;

	/* A time of 0 stops the timer. */
	next_ns = session->finished ? UINT64_MAX : polls_next_ns(session->polls);
	next_ns = next_ns == UINT64_MAX ? 0 : next_ns;
	timerfd_settime(session->polls_fd, TFD_TIMER_ABSTIME,
	                &(struct itimerspec){ .it_value = { (time_t)(next_ns / NS_PER_S),
	                                                    (long)(next_ns % NS_PER_S) } },
	                NULL);
}

void session_ask_stacks(struct session *session)
{
	engine_ask_stacks(session->engine);
	live_wake_at(session->live, 0);
}

bool session_finished(const struct session *session)
{
	return session->finished;
}

void session_stop(struct session *session, const char *reason)
{
	advance(session, reason);
}
