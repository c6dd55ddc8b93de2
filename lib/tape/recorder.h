/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Writes down all that an engine is given. Each of these is called just before the engine's
 * function of the same name, and does nothing for a NULL recorder.
 */

#include "engine/engine.h"
#include "util/buffer.h"

struct recorder;

/*
 * Appends the recording to `out`, every few seconds; if memory runs out, `out` fails. Puts a
 * control of its own in the configuration, so it must outlast the engine.
 */
int recorder_new(struct engine_config *config, struct buffer *out, struct recorder **ret);
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder *, recorder_free);

/* Returns the image to give to the engine. */
struct image *recorder_process(struct recorder *recorder, uint64_t time_ns, pid_t pid,
                               const struct event_process *process, struct image *image);
void recorder_sample(struct recorder *recorder, pid_t pid, const struct sample *sample,
                     const struct stack *stack);
void recorder_record(struct recorder *recorder, const struct record *record);
void recorder_advised(struct recorder *recorder, const struct advice_result *result);
void recorder_tick(struct recorder *recorder, uint64_t now_ns, const struct costs *costs);
void recorder_finish(struct recorder *recorder, uint64_t now_ns, const char *reason);

/* After engine_finish(): completes the recording. */
void recorder_close(struct recorder *recorder);
