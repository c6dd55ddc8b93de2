/* SPDX-License-Identifier: MIT */
/*
 * Rings are locked memory, of which a user has 8 MiB by default. So all but the first threads start
 * with a small ring, which grows when it proves too small, and only a few busy threads get one that
 * can take stacks. A ring's size and what its samples hold are fixed when its events are opened: to
 * change either is to open them anew.
 */

#include "source/live/samplers.h"
#include "kernel/attr.h"
#include "source/live/switches.h"
#include "util/clock.h"
#include "util/fd.h"
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#define ROOMY_RINGS 4
#define ROOMY_RING_SIZE (128 * KIB) /* 0.3 s of samples at 2 kHz */
#define MEDIUM_RINGS 32
#define MEDIUM_RING_SIZE (16 * KIB)
#define SMALL_RING_SIZE (4 * KIB) /* with its header page, a thousand fit in the default limit */
#define BRANCHES_SCALE 4          /* a sample with 32 branches takes a kilobyte */
#define STACK_RINGS 4
#define FIRST_STACK_RING_SIZE (2 * MIB) /* 128 stacks; the others hold a quarter of that */
#define SWITCH_RECORDS_SIZE 128         /* a switch out and back in, with a report of a loss */
#define BUSY_SAMPLES 2
#define REFINED_THREADS 8 /* each costs some 30 us a report */

/* A look at a ring costs 1 us of cache misses. In a crowd, the quiet ones wait for a sweep. */
#define CROWD_RINGS 64
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)

struct sampler {
	pid_t pid;
	pid_t tid;
	int fds[HANDLE_FDS_MAX];
	size_t n_fds;
	int ring_fd; /* one of fds */
	struct ring ring;
	uint64_t ids[PMU_GROUPS_MAX];
	uint32_t wants;
	bool outgrown;      /* its ring has been found half full */
	bool refused;       /* it could not be opened anew, and stays as it is */
	uint64_t n_samples; /* since stacks were last turned on or off */
	uint64_t n_swept;   /* and since the last sweep */
	struct switches switches;
};

static bool has_stacks(const struct sampler *sampler)
{
	return sampler->wants & SAMPLER_STACKS;
}

static const struct pmu_plan *plan_of(const struct samplers *samplers)
{
	return &samplers->intake->sources.plan;
}

static int take_plan(struct samplers *samplers)
{
	struct intake *intake = samplers->intake;
	const struct pmu_plan *plan = plan_of(samplers);
	struct perf_event_attr attr;

	samplers->sampling = !intake->sources.bpf || !pmu_plan_is_timer(plan);
	for (size_t i = 0; i < plan->n_groups; i++)
		for (int stacks = 0; stacks < 2; stacks++) {
			const struct pmu_group *group = &plan->groups[i];
			int layout;

			attr = attr_sampler(&intake->sources, i, group->sampler,
			                    samplers->period_ns, stacks ? SAMPLER_STACKS : 0);
			layout = perf_decoder_add(intake->decoder, &attr, &group->meaning);
			if (layout < 0)
				return layout;
			samplers->layouts[i][stacks] = layout;
		}
	return 0;
}

int samplers_init(struct samplers *samplers, struct intake *intake, uint64_t period_ns)
{
	struct perf_event_attr attr = attr_mappings();

	*samplers = (struct samplers){
		.intake = intake,
		.mappings_layout = perf_decoder_add(intake->decoder, &attr, NULL),
		.by_tid = MAP_OF(struct sampler),
		.period_ns = period_ns,
	};
	return MIN(samplers->mappings_layout, 0) ?: take_plan(samplers);
}

static void sampler_close(struct samplers *samplers, struct sampler *sampler)
{
	FOREACH(id, sampler->ids, ELEMENTSOF(sampler->ids))
		if (*id != 0)
			perf_decoder_unbind(samplers->intake->decoder, *id);
	ring_unmap(&sampler->ring);
	FOREACH(fd, sampler->fds, sampler->n_fds)
		closep(fd);
	sampler->n_fds = 0;
	samplers->n_with_stacks -= has_stacks(sampler);
	sampler->wants = 0;
}

void samplers_done(struct samplers *samplers)
{
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid)
		sampler_close(samplers, sampler);
	map_done(&samplers->by_tid);
	queue_done(&samplers->forks);
	pids_done(&samplers->lively);
	pids_done(&samplers->outlived);
}

static int sampler_map(struct samplers *samplers, struct sampler *sampler)
{
	bool branches =
		plan_of(samplers)->groups[0].events[0].sample_type & PERF_SAMPLE_BRANCH_STACK;
	size_t scale = branches ? BRANCHES_SCALE : 1;
	size_t size = scale * SMALL_RING_SIZE, least = size;
	int r;

	if (has_stacks(sampler)) {
		size = FIRST_STACK_RING_SIZE / (samplers->n_with_stacks > 1 ? 4 : 1);
		least = ROOMY_RING_SIZE;
	} else if (sampler->outgrown || samplers->by_tid.count <= ROOMY_RINGS) {
		size = ROOMY_RING_SIZE;
		least = sampler->outgrown ? size : least;
	} else if (samplers->by_tid.count <= MEDIUM_RINGS) {
		size = scale * MEDIUM_RING_SIZE;
	}
	do
		r = ring_map(&sampler->ring, sampler->ring_fd, size);
	while (r == -ENOBUFS && (size /= 2) >= least);
	if (r < 0)
		return r;
	return intake_poll(samplers->intake, sampler->ring_fd, EPOLLIN, WAKE_THREAD, sampler->tid);
}

/* Leads every group's samples into the one ring, and starts the groups. */
static int sampler_start(struct samplers *samplers, struct sampler *sampler)
{
	const struct pmu_plan *plan = plan_of(samplers);
	const int *fds = sampler->fds;

	for (size_t i = 0; i < (samplers->sampling ? plan->n_groups : 1); i++) {
		int fd = samplers->sampling ? fds[plan->groups[i].sampler] : fds[0];
		int layout = samplers->sampling ? samplers->layouts[i][has_stacks(sampler)]
		                                : samplers->mappings_layout;
		int r = intake_bind(samplers->intake, fd, layout, 0, &sampler->ids[i]);

		if (r < 0)
			return r;
		if ((i > 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, sampler->ring_fd) < 0) ||
		    ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0)
			return -errno;
		fds += plan->groups[i].n_events;
	}
	return 0;
}

static int sampler_open(struct samplers *samplers, struct sampler *sampler, uint32_t wants)
{
	struct handle_provider *provider = samplers->intake->provider;
	struct handle_request request = {
		.kind = samplers->sampling ? HANDLE_SAMPLER : HANDLE_MAPPINGS,
		.pid = sampler->pid,
		.tid = sampler->tid,
		.wants = wants,
		.period_ns = samplers->period_ns,
	};
	struct handle_reply reply;
	int r = provider->open(provider, &request, &reply);

	if (r < 0)
		return r;
	memcpy(sampler->fds, reply.fds, sizeof(sampler->fds));
	sampler->n_fds = reply.n_fds;
	sampler->ring_fd = reply.fds[samplers->sampling ? plan_of(samplers)->groups[0].sampler : 0];
	sampler->wants = wants;
	samplers->n_with_stacks += has_stacks(sampler);

	r = sampler_map(samplers, sampler);
	if (r == 0)
		r = sampler_start(samplers, sampler);
	if (r < 0)
		sampler_close(samplers, sampler);
	return r;
}

static uint32_t sampler_should_want(const struct samplers *samplers, const struct sampler *sampler,
                                    uint64_t now_ns)
{
	bool may_start =
		sampler->n_samples >= BUSY_SAMPLES && samplers->n_with_stacks < STACK_RINGS;
	bool stacks = samplers->stacks && (has_stacks(sampler) || may_start);
	bool switches = !samplers->intake->sources.bpf && now_ns >= sampler->switches.calm_ns;

	return (stacks ? SAMPLER_STACKS : 0) | (switches ? SAMPLER_SWITCHES : 0);
}

bool samplers_has(const struct samplers *samplers, pid_t tid)
{
	return map_find(&samplers->by_tid, tid);
}

bool samplers_has_process(const struct samplers *samplers, pid_t pid)
{
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid)
		if (sampler->pid == pid)
			return true;
	return false;
}

int samplers_add(struct samplers *samplers, pid_t pid, pid_t tid)
{
	struct sampler *sampler;
	int r;

	if (samplers_has(samplers, tid))
		return 0;
	sampler = map_ensure(&samplers->by_tid, tid);
	if (!sampler)
		return -ENOMEM;
	sampler->pid = pid;
	sampler->tid = tid;
	r = sampler_open(samplers, sampler, sampler_should_want(samplers, sampler, 0));
	if (r < 0)
		map_remove(&samplers->by_tid, tid);
	return samplers->sampling ? intake_note_shortage(samplers->intake, r) : r;
}

static void take_sample(struct samplers *samplers, struct sampler *sampler,
                        struct record_sample *sample)
{
	const struct pmu_group *code = &plan_of(samplers)->groups[0];

	if (sample->memory_only)
		return;
	sampler->n_samples++;
	sampler->n_swept++;
	samplers->n_samples++;

	/* A timer's samples keep reporting the period that it was opened with. */
	if (code->events[code->sampler].type == PERF_TYPE_SOFTWARE || sample->period_ns == 0)
		sample->period_ns = samplers->period_ns;
}

static void sampler_collect(struct samplers *samplers, struct sampler *sampler)
{
	struct intake *intake = samplers->intake;
	size_t room = ring_room(&sampler->ring);
	bool was_outlived = sampler->ring.outlived;
	struct perf_decoded decoded;
	struct record *record = &decoded.record;

	while (intake_read(intake, &sampler->ring, &decoded)) {
		if (record->type == RECORD_FORK) {
			if (!intake->sources.bpf)
				queue_add(&samplers->forks, record);
			continue;
		}
		record->pid = sampler->pid;
		record->tid = sampler->tid;
		if (!intake->sources.bpf)
			switches_observe(&sampler->switches, &decoded, &samplers->waits,
			                 &intake->queue);

		/* The end of a thread shows more surely as a hang-up than as a record. */
		if (decoded.kind != PERF_KIND_RECORD || record->type == RECORD_EXIT)
			continue;
		if (record->type == RECORD_SAMPLE)
			take_sample(samplers, sampler, &record->sample);
		if (record->type != RECORD_GAP || samplers->sampling)
			queue_add(&intake->queue, record);
	}
	if (sampler->ring.outlived && !was_outlived)
		pids_add(&samplers->outlived, sampler->tid);
	sampler->outgrown |= room <= sampler->ring.size / 2;

	/* The kernel tells of a loss only with its next record, which may be too late. */
	if (room < SWITCH_RECORDS_SIZE && sampler->wants & SAMPLER_SWITCHES)
		switches_suspend(&sampler->switches, sampler->pid, sampler->tid, &intake->queue);
}

pid_t samplers_remove(struct samplers *samplers, pid_t tid)
{
	struct sampler *sampler = map_find(&samplers->by_tid, tid);
	pid_t pid;

	if (!sampler)
		return 0;
	pid = sampler->pid;
	sampler_collect(samplers, sampler);
	switches_report(&sampler->switches, pid, tid, 0, false, &samplers->intake->queue);
	sampler_close(samplers, sampler);
	map_remove(&samplers->by_tid, tid);
	return pid;
}

pid_t samplers_next_outlived(struct samplers *samplers)
{
	while (samplers->outlived.count > 0) {
		pid_t tid = samplers->outlived.items[--samplers->outlived.count];
		const struct sampler *sampler = map_find(&samplers->by_tid, tid);

		if (sampler && sampler->ring.outlived)
			return tid;
	}
	return 0;
}

void samplers_remove_process(struct samplers *samplers, pid_t pid)
{
	CLEANUP(pids_done) struct pids threads = { 0 };

	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid)
		if (sampler->pid == pid)
			pids_add(&threads, sampler->tid);
	FOREACH(tid, threads.items, threads.count)
		samplers_remove(samplers, *tid);
}

void samplers_set_period(struct samplers *samplers, uint64_t period_ns)
{
	const struct pmu_plan *plan = plan_of(samplers);

	if (!samplers->sampling)
		return;
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid) {
		const int *fds = sampler->fds;

		sampler_collect(samplers, sampler); /* while its samples' period is still known */
		FOREACH(group, plan->groups, plan->n_groups) {
			uint64_t period = pmu_group_period(group, 1e9 / (double)period_ns);

			/* A frequency may be above the kernel's limit. Each sample tells its own
			 * time. */
			while (ioctl(fds[group->sampler], PERF_EVENT_IOC_PERIOD, &period) < 0 &&
			       errno == EINVAL && group->events[group->sampler].freq && period > 1)
				period /= 2;
			fds += group->n_events;
		}
	}
	samplers->period_ns = period_ns;
}

void samplers_set_stacks(struct samplers *samplers, bool stacks)
{
	if (stacks == samplers->stacks)
		return;
	samplers->stacks = stacks;
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid)
		sampler->n_samples = 0;
}

static bool sampler_has_hung_up(const struct sampler *sampler)
{
	struct pollfd ring = { .fd = sampler->ring_fd };

	return sampler->ring.outlived || poll(&ring, 1, 0) > 0;
}

/*
 * The old events go only once the new ones are there, and stay if they have hung up: that tells of
 * an exec, which the new ones have missed.
 */
static bool sampler_reopen(struct samplers *samplers, struct sampler *sampler, uint32_t wants)
{
	struct sampler fresh = { .pid = sampler->pid,
		                 .tid = sampler->tid,
		                 .outgrown = sampler->outgrown };
	int r = sampler_open(samplers, &fresh, wants);

	if (r < 0) {
		if (wants & SAMPLER_STACKS && samplers->n_with_stacks == 0)
			intake_note_shortage(samplers->intake, r);
		sampler->refused = true;
		return false;
	}
	sampler_collect(samplers, sampler);
	if (sampler_has_hung_up(sampler)) {
		sampler_close(samplers, &fresh);
		return false;
	}
	if ((wants ^ sampler->wants) & SAMPLER_SWITCHES)
		switches_suspend(&sampler->switches, sampler->pid, sampler->tid,
		                 &samplers->intake->queue);
	sampler_close(samplers, sampler);
	fresh.n_swept = sampler->n_swept;
	fresh.n_samples = sampler->n_samples;
	fresh.switches = sampler->switches;
	fresh.switches.blind = !(wants & SAMPLER_SWITCHES);
	*sampler = fresh;
	return true;
}

/* Where there is no room for two rings at once. False if the thread is left without any. */
static bool sampler_replace(struct samplers *samplers, struct sampler *sampler, uint32_t wants)
{
	switches_suspend(&sampler->switches, sampler->pid, sampler->tid, &samplers->intake->queue);
	sampler_close(samplers, sampler);
	sampler->outgrown = false;
	return sampler_open(samplers, sampler, wants) == 0;
}

void samplers_change_plan(struct samplers *samplers)
{
	CLEANUP(pids_done) struct pids lost = { 0 };
	bool planned = take_plan(samplers) == 0;

	samplers->stacks &= samplers->sampling;
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid) {
		uint32_t wants = sampler->wants & SAMPLER_SWITCHES;

		if (planned && sampler_reopen(samplers, sampler, wants))
			continue;
		sampler_collect(samplers, sampler);
		if (sampler_has_hung_up(sampler)) {
			sampler->ring.outlived = true;
			pids_add(&samplers->outlived, sampler->tid);
		} else if (!planned) {
			sampler_close(samplers, sampler);
			pids_add(&lost, sampler->tid);
		} else if (!sampler_replace(samplers, sampler, wants)) {
			pids_add(&lost, sampler->tid);
		}
	}
	FOREACH(tid, lost.items, lost.count)
		map_remove(&samplers->by_tid, *tid);
	samplers->intake->queue.n_lost += lost.count;
}

static void sampler_tend(struct samplers *samplers, struct sampler *sampler, uint64_t now_ns)
{
	uint32_t wants;
	bool cramped;

	sampler_collect(samplers, sampler);
	wants = sampler_should_want(samplers, sampler, now_ns);
	cramped = sampler->outgrown && sampler->ring.size < ROOMY_RING_SIZE;
	if ((wants != sampler->wants || cramped) && !sampler->refused)
		sampler_reopen(samplers, sampler, wants);
}

void samplers_collect(struct samplers *samplers, uint64_t now_ns)
{
	if (samplers->by_tid.count > CROWD_RINGS && now_ns < samplers->next_sweep_ns) {
		FOREACH(tid, samplers->lively.items, samplers->lively.count) {
			struct sampler *sampler = map_find(&samplers->by_tid, *tid);

			if (sampler)
				sampler_tend(samplers, sampler, now_ns);
		}
		return;
	}
	samplers->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
	samplers->lively.count = 0;
	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid) {
		sampler_tend(samplers, sampler, now_ns);
		if (sampler->outgrown || sampler->n_swept >= BUSY_SAMPLES ||
		    sampler->tid == sampler->pid)
			pids_add(&samplers->lively, sampler->tid);
		sampler->n_swept = 0;
	}
}

void samplers_report(struct samplers *samplers, uint64_t now_ns)
{
	size_t n_refined = 0;

	MAP_FOREACH(struct sampler, sampler, &samplers->by_tid) {
		bool refine;

		sampler_collect(samplers, sampler);
		refine = sampler->switches.ran && n_refined < REFINED_THREADS &&
		         (sampler->n_samples >= BUSY_SAMPLES || sampler->tid == sampler->pid);
		n_refined += refine;
		switches_report(&sampler->switches, sampler->pid, sampler->tid, now_ns, refine,
		                &samplers->intake->queue);
	}
}
