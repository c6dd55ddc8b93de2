/* SPDX-License-Identifier: MIT */
#include "insight/crowd.h"

/* A process counts if it has this share of the other's CPU time, in half of the other's life. */
#define BUSY_SHARE 0.1

static bool is_busy_beside(const struct run_process *other, const struct run_process *process)
{
	uint64_t shared_ns = less_by(MIN(process->last_ns, other->last_ns),
	                             MAX(process->first_ns, other->first_ns));

	if (shared_ns < less_by(process->last_ns, process->first_ns) / 2)
		return false;
	if (!other->status || !process->status)
		return other->rank >= 0;
	return other->status->cpu_ns >= BUSY_SHARE * process->status->cpu_ns;
}

static size_t mask_words(const struct run_process *process)
{
	return process->status ? MIN(process->status->n_cpu_mask, CPU_MASK_WORDS) : 0;
}

static bool may_share_a_core(const struct run_process *a, const struct run_process *b)
{
	size_t words = MIN(mask_words(a), mask_words(b));

	for (size_t i = 0; i < words; i++)
		if (a->status->cpu_mask[i] & b->status->cpu_mask[i])
			return true;
	return words == 0;
}

enum reach {
	REACH_PROCESS,
	REACH_CORES,
	REACH_JOB,
};

static void add_job(const struct run_process *process, const struct run_job *job, enum reach reach,
                    struct crowd *crowd, uint64_t mask[static CPU_MASK_WORDS])
{
	FOREACH(item, job->processes, job->n_processes) {
		const struct run_process *other = *item;

		if (other != process &&
		    (reach == REACH_PROCESS || !is_busy_beside(other, process) ||
		     (reach == REACH_CORES && !may_share_a_core(process, other))))
			continue;
		crowd->processes++;
		crowd->threads += MAX(other->status ? other->status->thread_count : 0, 1);
		for (size_t i = 0; i < mask_words(other); i++)
			mask[i] |= other->status->cpu_mask[i];
	}
}

static struct crowd count(const struct run_process *process, enum reach reach)
{
	const struct run_job *job = process->job;
	uint64_t mask[CPU_MASK_WORDS] = { 0 };
	struct crowd crowd = { 0 };

	do
		add_job(process, job, reach, &crowd, mask);
	while ((job = job->sibling) && job != process->job);
	FOREACH(word, mask, CPU_MASK_WORDS)
		crowd.cpus += __builtin_popcountll(*word);

	/* Recordings and older logs have only the cores that the job began with. */
	if (mask_words(process) == 0)
		crowd.cpus = process->job->start->cpus;
	return crowd;
}

/* The further cores of a neighbour are of no use to a process whose own are too few. */
struct crowd crowd_of(const struct run_process *process)
{
	struct crowd all = count(process, REACH_CORES), own = count(process, REACH_PROCESS);

	return crowd_is_too_large(own) && !crowd_is_too_large(all) ? own : all;
}

struct crowd crowd_of_job(const struct run_process *process)
{
	return count(process, REACH_JOB);
}
