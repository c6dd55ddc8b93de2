/* SPDX-License-Identifier: MIT */
#include "source/live/cores.h"
#include "util/clock.h"
#include "util/fd.h"
#include <fcntl.h>
#include <sched.h>

/* Launchers, runtimes and users pin threads at any time. A reading takes about 1 us. */
#define AFFINITY_ROUND_NS NS_PER_S

/* /proc/stat takes milliseconds on a large machine, so it is read the less often there. */
#define STEAL_INTERVAL_NS NS_PER_S
#define STEAL_COST_FACTOR 10000

/* The columns of its first line. */
enum {
	TICKS_IDLE = 3,
	TICKS_IOWAIT,
	TICKS_STEAL = 7,
};

void cores_done(struct cores *cores)
{
	map_done(&cores->asked);
}

bool cores_read_affinity(struct cores *cores, const struct record *sample, struct record *ret)
{
	bool *asked;

	if (sample->time_ns >= cores->round_end_ns) {
		cores->asked.value_size = sizeof(*asked);
		map_clear(&cores->asked);
		cores->round_end_ns = sample->time_ns + AFFINITY_ROUND_NS;
	}
	asked = map_ensure(&cores->asked, sample->tid);
	if (!asked || *asked)
		return false;

	*asked = true;
	*ret = (struct record){
		.type = RECORD_AFFINITY,
		.time_ns = sample->time_ns,
		.pid = sample->pid,
		.tid = sample->tid,
	};
	return sched_getaffinity(sample->tid, sizeof(ret->affinity.words),
	                         (cpu_set_t *)ret->affinity.words) == 0;
}

double cores_read_steal(struct cores *cores, uint64_t now_ns)
{
	uint64_t began_ns, busy = 0, ticks = 0;
	char text[256], *next = text + strlen("cpu");
	bool first = cores->next_steal_ns == 0;

	if (now_ns < cores->next_steal_ns)
		return cores->steal;

	began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (file_read_text(AT_FDCWD, "/proc/stat", text, sizeof(text)) < next - text)
		return cores->steal;
	cores->next_steal_ns =
		now_ns + MAX(STEAL_INTERVAL_NS,
	                     STEAL_COST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns));

	for (int column = 0; column <= TICKS_STEAL; column++) {
		ticks = strtoull(next, &next, 10);
		busy += column == TICKS_IDLE || column == TICKS_IOWAIT ? 0 : ticks;
	}
	if (first) {
		cores->first_busy_ticks = busy;
		cores->first_stolen_ticks = ticks;
	}
	if (busy > cores->first_busy_ticks)
		cores->steal = (double)less_by(ticks, cores->first_stolen_ticks) /
		               (double)(busy - cores->first_busy_ticks);
	return cores->steal;
}
