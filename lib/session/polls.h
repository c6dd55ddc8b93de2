/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Markers on bytecode, for CPUs on which a watchpoint would slow the job. AMD's copy and clear
 * memory a byte at a time while one is armed, in the kernel too, which can make NumPy five times
 * slower. So a loop's own count is read instead, and its hits are made from that. A loop without a
 * count, or in a thread that mostly waits, still gets a watchpoint, and loses it if the thread is
 * seen to copy.
 */

#include "session/pipeline.h"
#include "source/live/live.h"

struct polls;

/* Readings get a part of `budget`, which is a share of the job's time. */
struct polls *polls_new(struct live *live, struct pipeline *pipeline, double budget);
void polls_free(struct polls *polls);

/* These four are as in struct control. The last three take the markers that polls_has(). */
int polls_set(struct polls *polls, const struct marker_request *request);
int polls_extend(struct polls *polls, uint64_t id, uint32_t hits);
void polls_wake(struct polls *polls, uint64_t id, bool wake);
void polls_clear(struct polls *polls, uint64_t id);

/* `polls` may be NULL. */
bool polls_has(const struct polls *polls, uint64_t id);

/* Takes the readings that are due, and queues their hits. Returns whether one must wake the engine.
 */
bool polls_run(struct polls *polls);

/* UINT64_MAX for never. */
uint64_t polls_next_ns(const struct polls *polls);
