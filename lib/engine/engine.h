/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Turns one job's samples into its events. It does no I/O and reads no clock, so the same input
 * gives the same output. Input comes in order of time; slight disorder does no harm.
 */

#include "event/event.h"
#include "model/control.h"
#include "model/image.h"
#include "model/options.h"

struct engine;

/* Copied by engine_new(), but for `control` and the counter names, which must outlast the engine.
 */
struct engine_config {
	const struct job_options *options;
	const char *job_id;
	pid_t pid;
	uint64_t time_ns;
	struct event_start start; /* the engine adds format, version, params, budget and total */
	const char *const *counter_names; /* what each sample's counters count */
	size_t n_counters;
	struct control *control; /* NULL for a recording */
	struct event_sink sink;  /* its time_ns is that of the latest input */
};

/* Emits `start`. */
int engine_new(const struct engine_config *config, struct engine **ret);
void engine_free(struct engine *engine);
DEFINE_CLEANUP(struct engine *, engine_free);

/*
 * A process forked, exec'd or exited. An exec or exit ends its analysis with a `summary`, and only
 * after this call may the old image go. A fork or exec begins an analysis on `image`.
 */
int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image);

/* `stack` may be NULL. */
void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack);

/* Every record, before any filter: samples are only counted here. */
void engine_record(struct engine *engine, const struct record *record);

/* The `stack` events of all threads follow within a few ticks. It needs a control. */
void engine_ask_stacks(struct engine *engine);

void engine_advised(struct engine *engine, const struct advice_result *result);

/*
 * All input up to `now_ns` has been given. Returns the time by which it wants the next tick.
 * `costs` is NULL for a recording.
 */
uint64_t engine_tick(struct engine *engine, uint64_t now_ns, const struct costs *costs);

/* The rate that the last tick wished for, whatever it costs; INFINITY while it is learning. */
double engine_wanted_rate_hz(const struct engine *engine);

/* Emits the `summary` of each live process, then `end`. */
void engine_finish(struct engine *engine, uint64_t now_ns, const char *reason);
