/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds and follows the loops of one thread: it runs the stages, and does what they decide. */

#include "analysis/loop/count.h"
#include "analysis/loop/nest.h"
#include "analysis/loop/schedule.h"
#include "util/map.h"

/* What the trackers of one job share. */
struct loop_job {
	struct control *control; /* NULL where no marker may be set */
	const char *symbol;      /* the user's choice of a marker, or empty */
	uint64_t last_marker;
	struct map familiar; /* a set of the codes of main loops */
};

struct marker_budget {
	double hit_ns;
	double share;           /* of a thread's time, that one level's hits may cost */
	uint64_t wake_every_ns; /* steps at least so long may each wake us */
	bool spent;             /* the job has no credit left */
	bool tight;             /* none is left for extras */
	bool drained;           /* and half of what was kept for steady watching is gone */
	bool in_debt;
};

enum tracker_state {
	TRACKER_SEARCHING,
	TRACKER_TRACKING,
	TRACKER_BLIND, /* no marker can be set, until `retry_ns` */
};

struct tracker {
	struct loop_job *job;
	struct reporter *reporter;
	pid_t pid;
	pid_t tid;

	enum tracker_state state;
	const char *reason; /* why it is not tracking */
	uint64_t retry_ns;
	struct nest nest;
	struct level *main;
	struct level *counted[COUNTED_MAX];
	size_t n_counted;
	double confidence_max;
	bool waking;

	double hit_ns;
	uint64_t stopped_ns; /* a time less this is on the thread's own clock */
	uint64_t slept_ns;
	uint64_t sampled_own_ns;
	uint64_t asleep_ns; /* until when the nest knows of the present sleep; 0 while it runs */
	uint64_t armed_ns;
};

struct tracker *tracker_new(struct loop_job *job, struct reporter *reporter, struct image *image,
                            pid_t pid, pid_t tid);

/* Emits nothing. */
void tracker_free(struct tracker *tracker);

/* `stack` may be NULL. */
void tracker_sample(struct tracker *tracker, const struct sample *sample,
                    const struct stack *stack);

/* Takes the thread's MARK and WAIT. */
void tracker_record(struct tracker *tracker, const struct record *record);

/* Judges the levels. Returns the one that would be the main loop now, or NULL. */
struct level *tracker_propose(struct tracker *tracker, uint64_t now_ns);

/* Follows that level or none, and counts what is needed next. `reason` is for refusing it. */
void tracker_follow(struct tracker *tracker, struct level *level, const char *reason,
                    uint64_t now_ns, const struct marker_budget *budget);

/* Emits the last steps and counts. With a reason, the loops are lost too. */
void tracker_finish(struct tracker *tracker, const char *reason, uint64_t now_ns);

/* Whether a verdict is awaited that an early tick would bring sooner. */
bool tracker_is_busy(const struct tracker *tracker);
