/* SPDX-License-Identifier: MIT */

/* How the jobs of one run belong together. */

#include "insight/process.h"

static bool is_same_boot(const struct run_job *a, const struct run_job *b)
{
	return a->start->boot_id && streq(a->start->boot_id, b->start->boot_id) &&
	       streq(a->start->host, b->start->host);
}

static bool resumes(const struct run_job *later, const struct run_job *job)
{
	return later->pid == job->pid && later->first_ns > job->first_ns &&
	       (!job->end || streq(job->end->reason, "daemon_stopped")) && is_same_boot(later, job);
}

bool run_process_is_same(const struct run_process *a, const struct run_process *b)
{
	return a == b || (a->pid == b->pid && (resumes(a->job, b->job) || resumes(b->job, a->job)));
}

bool run_jobs_share_step(const struct run_job *a, const struct run_job *b)
{
	const struct event_slurm *p = a->start->slurm, *q = b->start->slurm;

	return p && q && p->job == q->job && streq(p->step, q->step);
}

void run_relate_jobs(struct run *run)
{
	for (size_t i = 0; i < run->n_jobs; i++) {
		struct run_job *job = run->jobs[i];

		job->sibling = NULL;
		for (size_t k = 1; k < run->n_jobs; k++) {
			struct run_job *other = run->jobs[(i + k) % run->n_jobs];

			job->resumed |= resumes(other, job);
			if (!job->sibling && run_jobs_share_step(job, other) &&
			    is_same_boot(job, other))
				job->sibling = other;
		}
	}
}
