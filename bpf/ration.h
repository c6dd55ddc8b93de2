/* SPDX-License-Identifier: MIT */
#pragma once

/* Limits how often something happens. Shared by the BPF programs and user space. */

#include <linux/types.h>
#include <stdbool.h>

/* Shorter waits are only added to the totals: they cannot move a boundary by much. */
#define WAIT_MIN_NS 100000

/* A reported wait costs the watcher about 2 us, so this holds that to a thousandth. */
#define WAIT_INTERVAL_NS 2000000
#define WAIT_BURST 64

/*
 * Announcing a process costs the watcher up to a millisecond. So many are announced as they begin,
 * and the others only once they have shown that they matter.
 */
#define PROMPT_INTERVAL_NS 2000000000
#define PROMPT_BURST 32

/*
 * A main thread that mostly waits is hardly ever sampled, so its stack is taken as it goes to
 * sleep. The job earns such a sample by running for this long, or by a sixteenth of the time that
 * passes.
 */
#define SLEEP_SAMPLE_INTERVAL_NS 100000000
#define SLEEP_SAMPLE_BURST 16

/* A shell or a compiler's driver sleeps too seldom to have a loop. */
#define SLEEP_SAMPLE_AFTER 16

/* A reported read costs about 1 us. One that goes on from the last is told later, with the next. */
#define READ_INTERVAL_NS 250000
#define READ_BURST 4096
#define READ_JOINED_NS 1000000

/* Most smaller files are sources and settings, which a program reads by the thousand as it starts.
 */
#define READ_FILE_SIZE_MIN 65536

/* A path comes with the first read of a file, and again now and then in case that was lost. */
#define READ_PATH_EVERY 64

/* A token bucket in one word. Start from zero. */
struct ration {
	__u64 earned_ns; /* the time by which all that was taken will have been earned */
};

static inline bool ration_take(struct ration *ration, __u64 now_ns, __u64 interval_ns, __u64 burst)
{
	__u64 earned_ns = ration->earned_ns > now_ns ? ration->earned_ns : now_ns;

	if (earned_ns - now_ns >= burst * interval_ns)
		return false;
	ration->earned_ns = earned_ns + interval_ns;
	return true;
}

/* A thread earns reports by running, and those that mostly sleep share the job's ration. */
static inline bool wait_is_reported(__u64 wait_ns, struct ration *own, __u64 run_ns,
                                    struct ration *job, __u64 now_ns)
{
	return wait_ns >= WAIT_MIN_NS &&
	       (ration_take(own, run_ns, WAIT_INTERVAL_NS, WAIT_BURST / 8) ||
	        ration_take(job, now_ns, WAIT_INTERVAL_NS, WAIT_BURST));
}
