/* SPDX-License-Identifier: MIT */
/*
 * A thread that does nothing but read the clock sees each interrupt as a jump. With a fast sampler
 * on, nearly all jumps are its samples, so their median is the cost of one, however busy the
 * machine is. A marker's hit is timed directly.
 */

#include "kernel/calibrate.h"
#include "kernel/attr.h"
#include "kernel/ring.h"
#include "stats/stats.h"
#include "util/clock.h"
#include "util/fd.h"
#include <sys/ioctl.h>

#define TRIALS 15
#define TRIAL_PERIOD_NS (200 * NS_PER_US) /* well above a sample's cost, and a 20th of a tick */
#define TRIALS_CPU_MAX_NS (20 * NS_PER_MS)
#define JUMP_MIN_NS 500.0   /* no interrupt is shorter */
#define JUMP_MIN_READINGS 8 /* where reading the clock is itself slow */
#define UNMEASURED_NS 20e3  /* what a virtual machine takes, so it errs on the dear side */
#define TRIAL_RING_SIZE (512 * KIB)

static double shortest_reading_ns(void)
{
	uint64_t shortest_ns = UINT64_MAX;

	for (int i = 0; i < TRIALS; i++) {
		uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);
		uint64_t reading_ns = clock_ns(CLOCK_MONOTONIC) - before_ns;

		shortest_ns = MIN(shortest_ns, reading_ns);
	}
	return (double)shortest_ns;
}

static double median_jump_ns(void)
{
	double reading_ns = shortest_reading_ns();
	double jump_min_ns = MAX(JUMP_MIN_NS, JUMP_MIN_READINGS * reading_ns);
	double jumps_ns[TRIALS], spent_ns = 0;
	uint64_t previous_ns = clock_ns(CLOCK_MONOTONIC);
	size_t n = 0;

	while (n < TRIALS && spent_ns < TRIALS_CPU_MAX_NS) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		double step_ns = (double)(now_ns - previous_ns);

		if (step_ns < jump_min_ns)
			spent_ns += step_ns;
		else
			jumps_ns[n++] = step_ns;
		previous_ns = now_ns;
	}
	return n == TRIALS ? stats_median(jumps_ns, n) : UNMEASURED_NS;
}

static double sample_cost_ns(const struct handle_sources *sources, uint32_t wants)
{
	const struct pmu_group *group = &sources->plan.groups[0];
	CLEANUP(handle_reply_done) struct handle_reply events = { 0 };
	CLEANUP(ring_unmap) struct ring ring = { 0 };

	for (size_t i = 0; i < group->n_events; i++) {
		struct perf_event_attr attr = attr_sampler(sources, 0, i, TRIAL_PERIOD_NS, wants);
		int fd = attr_open(&attr, 0, i > 0 ? events.fds[0] : -1);

		if (fd < 0)
			return UNMEASURED_NS;
		events.fds[events.n_fds++] = fd;
	}
	if (ring_map(&ring, events.fds[group->sampler], TRIAL_RING_SIZE) < 0 ||
	    ioctl(events.fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0)
		return UNMEASURED_NS;
	return median_jump_ns();
}

__attribute__((noinline)) static void marked(void)
{
	__asm__ volatile("");
}

static double hit_cost_ns(void)
{
	struct perf_event_attr attr = attr_marker((uintptr_t)marked);
	CLEANUP(closep) int fd = attr_open(&attr, 0, -1);
	CLEANUP(ring_unmap) struct ring ring = { 0 };
	void (*volatile call)(void) = marked;
	double hits_ns[TRIALS];

	if (fd < 0 || ring_map(&ring, fd, 0) < 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return UNMEASURED_NS;
	FOREACH(hit_ns, hits_ns, TRIALS) {
		uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);

		call();
		*hit_ns = (double)(clock_ns(CLOCK_MONOTONIC) - before_ns);
	}
	return stats_median(hits_ns, TRIALS);
}

/* As the kernel and the C library do it. */
static void clear(void *bytes, size_t size)
{
#ifdef __x86_64__
	__asm__ volatile("rep stosb" : "+D"(bytes), "+c"(size) : "a"(0) : "memory");
#else
	explicit_bzero(bytes, size);
#endif
}

static double clearing_ns(void)
{
	double trials_ns[TRIALS];
	char bytes[16 * KIB];

	FOREACH(trial_ns, trials_ns, TRIALS) {
		uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);

		clear(bytes, sizeof(bytes));
		*trial_ns = (double)(clock_ns(CLOCK_MONOTONIC) - before_ns);
	}
	return stats_median(trials_ns, TRIALS);
}

/* Where no watchpoint can be set, reading a loop's count is as much the better way. */
static bool watch_slows_copies(void)
{
	static char unused;
	struct perf_event_attr attr = attr_watchpoint((uintptr_t)&unused);
	double free_ns = clearing_ns();
	CLEANUP(closep) int fd = attr_open(&attr, 0, -1);

	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 || clearing_ns() > 2 * free_ns;
}

struct costs calibrate(const struct handle_sources *sources)
{
	struct costs costs = {
		.sample_ns = sample_cost_ns(sources, 0),
		.stack_sample_ns = sample_cost_ns(sources, SAMPLER_STACKS),
		.hit_ns = hit_cost_ns(),
		.watch_slows_copies = watch_slows_copies(),
	};

	costs.stack_sample_ns = MAX(costs.stack_sample_ns, costs.sample_ns);
	return costs;
}
