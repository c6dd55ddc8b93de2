/* SPDX-License-Identifier: MIT */
/*
 * A drain collects every ring into one queue, lets the tree of processes act on what was found,
 * and then delivers the queue in order of time. Nothing wakes us for single samples: only the
 * engine's tick, a marker that was asked to, a ring that fills up, or the end of a task.
 *
 * With BPF, timers are inherited, so new threads are covered from their birth. A new period reaches
 * only the timers that we opened ourselves, and not their copies. When the kernel sees a thread run
 * on at a stale period, every thread gets a timer of its own. Meanwhile nothing is wrong but the
 * rate, since each sample carries the CPU time that it stands for.
 */

#include "source/live/live.h"
#include "source/live/census.h"
#include "source/live/cores.h"
#include "source/live/devices.h"
#include "source/live/feed.h"
#include "source/live/probation.h"
#include "source/live/tree.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#define RATE_FIRST_HZ 100.0 /* until the engine asks for one */
#define RATE_MIN_HZ 1.2     /* these two leave room for the jitter */
#define RATE_MAX_HZ 8000.0

/* A new period restarts each timer, losing half a sample, so small changes are not worth it. */
#define RATE_CHANGE_MIN 0.1

/* Keeps samples from falling into step with a loop. It is drawn anew after so many a thread. */
#define JITTER 0.1
#define JITTER_SAMPLES 16 /* each new period interrupts every running thread */

/* Beside hardware events the timer only finds busy threads and carries the accounting. */
#define SCOUT_PERIOD_NS (20 * NS_PER_MS)

/* With BPF, a thread gets a perf ring once it has run for so long. */
#define BUSY_NS (10 * NS_PER_MS)
#define MAPPING_RINGS_MAX 16
#define SAMPLE_RINGS_MAX 512
#define RING_INTERVAL_NS (50 * NS_PER_MS)
#define RING_BURST 256

/* Renewing takes about 50 us a thread, which this holds to a thousandth of the time. */
#define RENEWAL_MIN_NS (200 * NS_PER_MS)
#define RENEWAL_PER_THREAD_NS (50 * NS_PER_MS)

/* Reading /proc takes about 30 us a process and 1 us a thread. With BPF little comes from it. */
#define METER_FAST_NS (100 * NS_PER_MS)
#define METER_SLOW_NS NS_PER_S
#define METER_PER_PROCESS_NS (30 * NS_PER_MS)
#define METER_PER_THREAD_NS NS_PER_MS
#define CGROUP_COST_FACTOR 4 /* a look at a process's cgroups takes so much longer */

#define FOOTPRINT_NS (400 * NS_PER_MS) /* at drains that come anyway */

#define FORK_LATENCY_NS (100 * NS_PER_MS) /* without BPF, a new task goes unsampled for so long */
#define EXEC_LATENCY_NS (2 * NS_PER_MS)
#define WAKES_MAX 256

struct live {
	struct intake intake;
	struct feed feed;
	struct clocks clocks;
	struct samplers samplers;
	struct breakpoints breakpoints;
	struct tree tree;
	struct cores cores;
	struct devices devices;
	struct probation probation;
	int timer_fd;
	uint64_t start_ns;

	double rate_hz;
	struct rng rng;
	uint64_t n_samples; /* from BPF; `samplers` counts its own */
	uint64_t next_jitter;
	struct ration new_rings;
	uint64_t next_renewal_ns;
	uint64_t next_meter_ns;
	uint64_t next_footprint_ns;
	uint64_t next_drain_ns;
	bool census_due;
	bool has_inherited; /* as of the census in this drain, some threads' timers are copies */

	struct map delivered; /* the processes that the sink knows of */
	const struct record_sink *sink;
};

static void take_from_bpf(void *context, const struct record *record);

static void draw_period(struct live *live)
{
	double jitter = 1 + JITTER * (2 * rng_uniform(&live->rng) - 1);
	uint64_t period_ns = (uint64_t)(jitter * NS_PER_S / live->rate_hz);
	size_t n_timers =
		live->samplers.sampling ? live->samplers.by_tid.count : live->clocks.n_fds;

	samplers_set_period(&live->samplers, period_ns);
	if (live->feed.shared) {
		if (live->samplers.sampling)
			period_ns = MAX(period_ns, (uint64_t)(jitter * SCOUT_PERIOD_NS));
		clocks_set_period(&live->clocks, period_ns);
		live->feed.shared->period_ns = period_ns;
	}
	live->next_jitter =
		live->n_samples + live->samplers.n_samples + JITTER_SAMPLES * MAX(n_timers, 1);
}

double live_set_rate(struct live *live, double rate_hz, bool stacks)
{
	if (live->samplers.sampling)
		samplers_set_stacks(&live->samplers, stacks);
	else
		live->feed.shared->stacks = stacks;

	rate_hz = fmin(fmax(rate_hz, RATE_MIN_HZ), RATE_MAX_HZ);
	if (fabs(rate_hz / live->rate_hz - 1) >= RATE_CHANGE_MIN) {
		bool rises = rate_hz > live->rate_hz;

		live->rate_hz = rate_hz;
		draw_period(live);
		if (rises && live->has_inherited)
			tree_renew_clocks(&live->tree);
	}
	return live->rate_hz;
}

static int open_sources(struct live *live, struct error *error)
{
	struct handle_provider *provider = live->intake.provider;
	CLEANUP(handle_reply_done) struct handle_reply reply = { 0 };
	int r = provider->open(provider, &(struct handle_request){ .kind = HANDLE_SOURCES },
	                       &reply);

	if (r < 0 && reply.error.message[0])
		return error_set(error, r, "%s", reply.error.message);
	if (r < 0)
		return error_set(error, r, "cannot open a source of samples: %m");
	live->intake.sources = reply.sources;
	probation_init(&live->probation, reply.sources.plan.code_on_probation,
	               reply.sources.plan.memory_on_probation);

	r = perf_decoder_new(PERF_ARCH_NATIVE, &live->intake.decoder);
	if (r == 0)
		r = breakpoints_init(&live->breakpoints, &live->intake);
	if (r == 0)
		r = samplers_init(&live->samplers, &live->intake, NS_PER_S);
	if (r == 0 && reply.sources.bpf)
		r = feed_init(&live->feed, &live->intake, &reply,
		              (struct record_sink){ take_from_bpf, live });
	return r < 0 ? error_set(error, r, "cannot set up the job's rings: %m") : 0;
}

static int explain_attach(int r, pid_t pid, struct error *error)
{
	switch (r) {
	case -ESRCH:
		return error_set(error, r, "there is no process %d, or it has just ended", pid);
	case -EACCES:
		return error_set(error, r,
		                 "the kernel denies sampling process %d; "
		                 "'phasectl doctor' tells why and what to change",
		                 pid);
	case -EUSERS:
		return error_set(error, r,
		                 "%d jobs follow process %d already; detach one, or use --no-bpf",
		                 WIRE_JOBS_MAX, pid);
	case -ENOBUFS:
		return error_set(error, r,
		                 "no locked memory is left for a ring; raise 'ulimit -l' or "
		                 "kernel.perf_event_mlock_kb");
	default:
		return error_set(error, r, "cannot sample process %d: %m", pid);
	}
}

int live_new(struct handle_provider *provider, pid_t pid, bool held, struct live **ret,
             struct error *error)
{
	CLEANUP(live_freep) struct live *live = calloc(1, sizeof(*live));
	int r;

	if (!live)
		return error_set(error, -ENOMEM, "%m");
	live->intake.provider = provider;
	live->feed.ring_fd = -1;
	live->clocks.intake = &live->intake;
	live->delivered = MAP_OF(bool);
	live->rate_hz = RATE_FIRST_HZ;
	live->rng.state = clock_ns(CLOCK_MONOTONIC);
	tree_init(&live->tree, &live->intake, &live->samplers, &live->clocks);

	live->intake.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	live->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	r = live->intake.epoll_fd < 0 || live->timer_fd < 0 ? -errno
	                                                    : live_wake_on(live, live->timer_fd);
	if (r < 0)
		return error_set(error, r, "cannot set up polling: %m");

	r = open_sources(live, error);
	if (r < 0)
		return r;
	devices_init(&live->devices, &live->intake);
	draw_period(live);
	live->start_ns = clock_ns(CLOCK_MONOTONIC);
	r = tree_attach(&live->tree, pid, held, live->start_ns);
	if (r < 0)
		return explain_attach(r, pid, error);
	*ret = TAKE_PTR(live);
	return 0;
}

void live_release(struct live *live)
{
	breakpoints_done(&live->breakpoints);
	samplers_done(&live->samplers);
	clocks_done(&live->clocks);
	devices_done(&live->devices);
	tree_done(&live->tree);
}

void live_free(struct live *live)
{
	if (!live)
		return;
	live_release(live);
	feed_done(&live->feed);
	cores_done(&live->cores);
	probation_done(&live->probation);
	map_done(&live->delivered);
	queue_done(&live->intake.queue);
	perf_decoder_free(live->intake.decoder);
	closep(&live->timer_fd);
	closep(&live->intake.epoll_fd);
	free(live);
}

uint64_t live_start_ns(const struct live *live)
{
	return live->start_ns;
}

const struct handle_sources *live_sources(const struct live *live)
{
	return &live->intake.sources;
}

struct breakpoints *live_breakpoints(struct live *live)
{
	return &live->breakpoints;
}

void live_inspect(struct live *live, pid_t pid, enum inspection inspection)
{
	struct member *member = map_find(&live->tree.members, pid);

	if (inspection == INSPECT_THREADS) {
		live->census_due = true;
	} else if (inspection == INSPECT_DEVICES) {
		devices_add(&live->devices, pid);
		if (live->feed.shared)
			live->feed.shared->new_sleeps = true;
	} else if (member) {
		member->meter.surveys = true;
	}
}

void live_guide(struct live *live, pid_t pid, const struct chain_guide *guide)
{
	if (live->feed.shared)
		feed_guide(&live->feed, pid, guide);
}

void live_add(struct live *live, const struct record *record)
{
	queue_add(&live->intake.queue, record);
}

int live_fd(const struct live *live)
{
	return live->intake.epoll_fd;
}

int live_wake_on(struct live *live, int fd)
{
	return intake_poll(&live->intake, fd, EPOLLIN | EPOLLET, WAKE_DRAIN, 0);
}

void live_wake_at(struct live *live, uint64_t time_ns)
{
	uint64_t due_ns = MAX(MIN(time_ns, live->next_drain_ns), 1); /* 0 would stop the timer */
	struct itimerspec timer = {
		.it_value = { (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) },
	};

	timerfd_settime(live->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static void give_ring_if_busy(struct live *live, const struct record *usage)
{
	size_t most = live->samplers.sampling ? SAMPLE_RINGS_MAX : MAPPING_RINGS_MAX;

	if (usage->usage.user_ns + usage->usage.system_ns >= BUSY_NS &&
	    live->samplers.by_tid.count < most && !samplers_has(&live->samplers, usage->tid) &&
	    ration_take(&live->new_rings, usage->time_ns, RING_INTERVAL_NS, RING_BURST))
		samplers_add(&live->samplers, usage->pid, usage->tid);
}

static void take_usage(struct live *live, struct record record)
{
	const struct member *member = map_find(&live->tree.members, record.pid);

	if (!member) {
		tree_notice(&live->tree, &record);
		return;
	}
	meter_complete(&member->meter, &record.usage);
	queue_add(&live->intake.queue, &record);
	give_ring_if_busy(live, &record);
}

static void take_sample(struct live *live, const struct record *record)
{
	if (!map_find(&live->tree.members, record->pid))
		tree_notice(&live->tree, record);
	if (live->samplers.sampling && samplers_has(&live->samplers, record->tid) &&
	    !record->sample.asleep)
		return;
	live->n_samples++;
	queue_add(&live->intake.queue, record);
}

static void take_from_bpf(void *context, const struct record *record)
{
	struct live *live = context;
	bool is_task = record->type == RECORD_FORK || record->type == RECORD_EXEC ||
	               record->type == RECORD_EXIT;

	if (is_task && record->pid == record->tid)
		tree_observe(&live->tree, record);
	else if (record->type == RECORD_USAGE)
		take_usage(live, *record);
	else if (record->type == RECORD_SAMPLE)
		take_sample(live, record);
	else
		queue_add(&live->intake.queue, record);
}

static void collect_bpf(struct live *live, uint64_t now_ns)
{
	feed_collect(&live->feed);

	if (live->feed.off_rate && now_ns >= live->next_renewal_ns) {
		tree_renew_clocks(&live->tree);
		live->next_renewal_ns =
			now_ns + RENEWAL_MIN_NS + live->clocks.n_fds * RENEWAL_PER_THREAD_NS;
	}
	live->feed.off_rate = false;
}

static void read_meters(struct live *live, uint64_t now_ns)
{
	bool bpf = live->intake.sources.bpf, fast = !bpf;
	uint64_t cost_ns = live->tree.members.count * METER_PER_PROCESS_NS +
	                   live->samplers.by_tid.count * METER_PER_THREAD_NS;
	uint64_t cgroup_ns = MAX(METER_SLOW_NS, CGROUP_COST_FACTOR * cost_ns);
	double steal = cores_read_steal(&live->cores, now_ns);

	MAP_FOREACH(struct member, member, &live->tree.members) {
		struct record record = { .type = RECORD_USAGE, .time_ns = now_ns };

		record.pid = record.tid = (pid_t)map_key(member);
		if (!meter_read(&member->meter, &live->intake, record.pid, now_ns, cgroup_ns))
			continue;
		member->meter.usage.steal = steal;
		record.usage = member->meter.usage;
		fast |= member->meter.throttle.counted_ns > 0;
		if (!bpf)
			queue_add(&live->intake.queue, &record);
	}
	if (!bpf)
		samplers_report(&live->samplers, now_ns);
	live->next_meter_ns = now_ns + MAX(fast ? METER_FAST_NS : METER_SLOW_NS, cost_ns);
}

static void read_footprints(struct live *live, uint64_t now_ns)
{
	MAP_FOREACH(struct member, member, &live->tree.members)
		footprint_read(&member->meter.footprint, &live->intake, (pid_t)map_key(member),
		               now_ns);
	live->next_footprint_ns =
		now_ns + MAX(FOOTPRINT_NS, live->tree.members.count * METER_PER_PROCESS_NS);
}

/* What it cost and the time that it stands for are still the job's. */
static void deliver_unannounced(struct live *live, struct record sample)
{
	sample.pid = sample.tid = 0;
	live->sink->take(live->sink->context, &sample);
}

/* Passes on only what lies between a process's announcement and its end. */
static void deliver(void *context, const struct record *record)
{
	struct live *live = context;
	bool begins = record->type == RECORD_FORK || record->type == RECORD_EXEC;
	bool ends = record->type == RECORD_EXIT && record->pid == record->tid;
	struct record affinity;

	if (begins)
		map_ensure(&live->delivered, record->pid);
	if (record->pid != 0 && !map_find(&live->delivered, record->pid)) {
		if (record->type == RECORD_SAMPLE)
			deliver_unannounced(live, *record);
		return;
	}
	if (live->samplers.sampling && samplers_has(&live->samplers, record->tid))
		probation_take(&live->probation, record, live->samplers.period_ns);
	if (begins || ends)
		breakpoints_clear_process(&live->breakpoints, record->pid);
	if (ends)
		map_remove(&live->delivered, record->pid);
	live->sink->take(live->sink->context, record);
	if (record->type == RECORD_SAMPLE && cores_read_affinity(&live->cores, record, &affinity))
		live->sink->take(live->sink->context, &affinity);
}

static void judge_sources(struct live *live, uint64_t now_ns)
{
	struct handle_provider *provider = live->intake.provider;
	CLEANUP(fclosep)
	FILE *maps = intake_open_proc(&live->intake, live->probation.pid, PROC_FILE_MAPS);
	struct record record = { RECORD_FAULT, now_ns,
		                 .fault.fault = probation_judge(&live->probation, maps) };
	struct handle_request request = {
		.kind = HANDLE_STEP_DOWN,
		.wants = source_fault_is_of_code(record.fault.fault) ? STEP_DOWN_CODE : 0,
	};
	struct handle_reply reply;
	bool stacks = live->samplers.stacks;

	if (!record.fault.fault || provider->open(provider, &request, &reply) < 0)
		return;
	live->intake.sources = reply.sources;
	samplers_change_plan(&live->samplers);
	record.fault.through_bpf = !live->samplers.sampling;
	if (record.fault.through_bpf) {
		live->feed.shared->stacks = stacks;
		draw_period(live);
	}
	queue_add(&live->intake.queue, &record);
}

uint64_t live_drain(struct live *live, const struct record_sink *sink)
{
	struct epoll_event wakes[WAKES_MAX];
	int n_wakes = epoll_wait(live->intake.epoll_fd, wakes, WAKES_MAX, 0);
	CLEANUP(pids_done) struct pids ended = { 0 };
	bool bpf = live->intake.sources.bpf;
	uint64_t now_ns;

	tree_list_ended(&live->tree, &ended);
	now_ns = clock_ns(CLOCK_MONOTONIC); /* whatever ended above, ended before this */
	samplers_collect(&live->samplers, now_ns);
	breakpoints_collect(&live->breakpoints);
	if (now_ns >= live->next_meter_ns)
		read_meters(live, now_ns);
	if (now_ns >= live->next_footprint_ns)
		read_footprints(live, now_ns);
	devices_read(&live->devices, now_ns);
	if (bpf)
		collect_bpf(live, now_ns);

	FOREACH(wake, wakes, MAX(n_wakes, 0)) {
		pid_t id = (pid_t)(uint32_t)wake->data.u64;

		if (wake->data.u64 >> 32 == WAKE_PROCESS)
			tree_process_ended(&live->tree, id, now_ns);
		else if (wake->data.u64 >> 32 == WAKE_THREAD && wake->events & EPOLLHUP)
			tree_thread_hung_up(&live->tree, id, now_ns);
	}
	FOREACH(pid, ended.items, ended.count)
		tree_process_ended(&live->tree, *pid, now_ns);
	if (probation_is_due(&live->probation))
		judge_sources(live, now_ns);
	for (pid_t tid; (tid = samplers_next_outlived(&live->samplers));)
		tree_thread_hung_up(&live->tree, tid, now_ns);
	live->next_drain_ns =
		MIN(live->next_meter_ns, now_ns + (bpf ? METER_SLOW_NS : FORK_LATENCY_NS));
	if (tree_settle(&live->tree, now_ns))
		live->next_drain_ns = now_ns + EXEC_LATENCY_NS;
	live->has_inherited =
		live->census_due && census_take(&live->tree, now_ns) > live->clocks.n_fds && bpf;
	live->census_due = false;
	if (live->n_samples + live->samplers.n_samples >= live->next_jitter)
		draw_period(live);

	/* With no member left nothing later can come, and nothing would wake us for the rest. */
	if (live_is_over(live))
		now_ns = clock_ns(CLOCK_MONOTONIC);
	live->sink = sink;
	queue_deliver(&live->intake.queue, now_ns, &(struct record_sink){ deliver, live });
	return now_ns;
}

bool live_is_over(const struct live *live)
{
	return tree_is_empty(&live->tree);
}
