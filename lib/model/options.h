/* SPDX-License-Identifier: MIT */
#pragma once

/* What a user may ask of a job. Plain data without pointers, so it can be sent to a worker. */

#include "util/macro.h"

#define JOB_BUDGET_DEFAULT 0.01
#define JOB_BUDGET_MIN 0.0001 /* a second of CPU time then pays for under ten samples */
#define JOB_BUDGET_MAX 0.5
#define JOB_PARAMS_MAX 16

struct job_param {
	char name[64];
	char value[128];
};

struct job_options {
	double budget; /* as a fraction of the job's CPU time */
	bool no_markers;
	bool no_bpf;
	bool prefetch;
	bool hugepages;
	bool demote;
	uint64_t total;   /* iterations that the user expects, or 0 */
	char marker[256]; /* the strings are empty where the user left the choice to phased */
	char code_source[16];
	char memory_source[16];
	char events[512];
	uint64_t slurm_job; /* 0 outside Slurm; see event_slurm */
	char slurm_step[16];
	char slurm_name[128];
	uint64_t slurm_limit_ns;
	size_t n_params;
	struct job_param params[JOB_PARAMS_MAX];
};

static inline bool job_options_act(const struct job_options *options)
{
	return options->prefetch || options->hugepages || options->demote;
}
