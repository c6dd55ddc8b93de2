/* SPDX-License-Identifier: MIT */
#pragma once

/* The broker's side of one job: its worker, gate, relay and keeper. */

#include "config.h"
#include "gate.h"
#include "keeper.h"
#include "program.h"
#include "relay.h"
#include <systemd/sd-event.h>

struct job {
	TAILQ_ENTRY(job) link;
	struct clearance clearance;
	struct relay relay;
	int pidfd;
	size_t max_bytes; /* its part of its user's max_queued */

	bool over;     /* no more events will come */
	bool released; /* and it holds nothing of the target's, or will not let go */
	bool resumes;  /* it stays in the store for the next daemon */
	bool stopping;
	bool asked;  /* for stacks, at any time */
	bool served; /* in this turn of the event loop */
	int failure; /* why it is over without having started */
	struct error error;

	const struct state *state;
	struct program worker;
	sd_event_source *timer; /* each of these is NULL once it is finished with */
	struct gate *gate;
	struct keeper *keeper;
	uint64_t heard_ns;
	uint64_t timeout_ns;
};

/* Starts the gate and the worker. The state must outlast it. */
int job_new(sd_event *event, const struct config *config, const struct gate_config *target,
            const struct state *state, struct job **ret);

/* Kills the worker. The job must have no cursor. */
void job_free(struct job *job);

/* Asks the worker for its summaries and `end`. */
void job_stop(struct job *job, const char *reason);

/* Asks it for the stacks of all threads. */
void job_ask_stacks(struct job *job);

/* Feeds the keeper, and collects what has finished. Returns whether its worker, gate and keeper are
 * all gone. */
bool job_reap(struct job *job);

bool job_is_visible(const struct job *job, const struct identity *caller);

static inline const char *job_id(const struct job *job)
{
	return job->relay.job_id;
}

static inline pid_t job_pid(const struct job *job)
{
	return job->clearance.first.pid;
}

static inline uid_t job_account(const struct job *job)
{
	return access_account(&job->clearance.owner);
}
