/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Takes records to an engine: keeps the table of processes and their mappings, and resolves each
 * sample. Live jobs and recordings differ only in the `reader` that they give it.
 */

#include "engine/engine.h"
#include "model/reader.h"
#include "tape/recorder.h"

struct pipeline;
struct space;

/*
 * Without a reader, mappings come from records alone, and code from the files here whose build ids
 * match. Free the pipeline only after engine_finish(): it owns the images.
 */
int pipeline_new(struct engine *engine, struct target_reader *reader, struct pipeline **ret);
void pipeline_free(struct pipeline *pipeline);
DEFINE_CLEANUP(struct pipeline *, pipeline_free);

/* For the memory source `none`: samples get no accesses from now on. */
void pipeline_ignore_addresses(struct pipeline *pipeline);

/* All that the engine is given from now on goes to the recorder first. */
void pipeline_record(struct pipeline *pipeline, struct recorder *recorder);

/* From now on each resolved sample is shown to it, before the engine has it. */
void pipeline_observe(struct pipeline *pipeline, void (*observe)(void *, const struct sample *),
                      void *context);

/* NULL for a process that has ended. */
struct space *pipeline_space(struct pipeline *pipeline, pid_t pid);

void pipeline_feed(struct pipeline *pipeline, const struct record *record);
