/* SPDX-License-Identifier: MIT */
#pragma once

/* Emits `stall` when a process's steps stop ending, and again when they go on. */

#include "analysis/health/look.h"
#include "model/step.h"

struct stall;

struct stall *stall_new(const struct event_sink *sink);
void stall_free(struct stall *stall);

/* Every step of the main loop. */
void stall_step(struct stall *stall, const struct step *step);

/* The samples of every thread, as they come. */
void stall_sample(struct stall *stall, const struct sample *sample);

/* Takes any record, and heeds WAIT, USAGE and HOLD. */
void stall_record(struct stall *stall, const struct record *record);

/*
 * The loop was lost, so its steps may be going on unseen. Until the next step, only a process that
 * is blocked, starved or spinning stalls.
 */
void stall_loop_lost(struct stall *stall);

/* The steps were none, so no next one is awaited. */
void stall_loop_void(struct stall *stall);

/* Fills in what it knows. A step is overdue also in a pause that is too usual to be a stall. */
void stall_describe(const struct stall *stall, struct condition *condition);

/* Returns the time by which it wants the next tick, or UINT64_MAX. */
uint64_t stall_tick(struct stall *stall, uint64_t now_ns);
