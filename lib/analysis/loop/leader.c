/* SPDX-License-Identifier: MIT */
/*
 * The main thread leads unless another does far more: in an OpenMP team it is the one that also
 * runs the serial part. A change throws away what was learnt of the loop, so the leader is favoured
 * too.
 */

#include "analysis/loop/leader.h"

/* Elections come often at first, while there is little to throw away. */
#define FIRST_ELECTION_SAMPLES 16
#define FAVOUR 6
#define THREADS_MAX 4096

void leader_init(struct leader *leader, pid_t pid)
{
	*leader = (struct leader){
		.tid = pid, .pid = pid, .recent = MAP_OF(uint64_t), .term = FIRST_ELECTION_SAMPLES
	};
}

void leader_done(struct leader *leader)
{
	map_done(&leader->recent);
}

static pid_t elect(struct leader *leader)
{
	uint64_t best_ns = 0;
	pid_t best = leader->tid;

	MAP_FOREACH(uint64_t, cpu_ns, &leader->recent) {
		pid_t tid = (pid_t)map_key(cpu_ns);
		uint64_t claim_ns =
			*cpu_ns * (tid == leader->tid || tid == leader->pid ? FAVOUR : 1);

		if (claim_ns > best_ns) {
			best_ns = claim_ns;
			best = tid;
		}
		*cpu_ns /= 2;
	}
	if (leader->recent.count > THREADS_MAX)
		map_clear(&leader->recent);
	return best;
}

bool leader_sample(struct leader *leader, const struct sample *sample, bool hold)
{
	bool works = !sample->spinning && !sample->collecting;
	uint64_t *cpu_ns = works ? map_ensure(&leader->recent, sample->tid) : NULL;
	pid_t before = leader->tid, elected;

	if (cpu_ns)
		*cpu_ns += sample->weight_ns;

	/* With many threads, each needs a few samples before they can be compared. */
	if (++leader->n_samples < MAX(leader->term, 8 * leader->recent.count))
		return false;

	leader->n_samples = 0;
	leader->term = MIN(2 * leader->term, RECENT_SAMPLES);
	elected = elect(leader);
	if (!hold)
		leader->tid = elected;
	return leader->tid != before;
}

bool leader_exit(struct leader *leader, pid_t tid)
{
	map_remove(&leader->recent, tid);
	if (tid != leader->tid || tid == leader->pid)
		return false;

	leader->tid = leader->pid;
	return true;
}
