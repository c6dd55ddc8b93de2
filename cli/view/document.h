/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Results as JSON, for --json and for the page. A function returns NULL when out of memory, and
 * json_pack() passes that on, so that one check at the end is enough.
 */

#include "view/words.h"
#include <jansson.h>

/* The keys of run_step.usage, as the log has them. */
extern const char *const usage_keys[USAGE_KINDS];

/* Each is null for NaN or NULL. */
json_t *document_whole(double value);
json_t *document_real(double value);
json_t *document_text(const char *text);
json_t *document_count(uint64_t count); /* and this for 0 */

/* These take over the addition, and on failure release the whole and set it to NULL. */
void document_append(json_t **array, json_t *item);
void document_merge(json_t **object, json_t *more);

/* job_id, host, pid, rank and command. */
json_t *document_identity(const struct run_process *process);

json_t *document_split(struct split split);
json_t *document_usage(const struct blend *blend);
json_t *document_pace(const struct run_loop *loop, const struct pace *pace);
json_t *document_frames(const struct event_frame *frames, size_t n);
json_t *document_where(const struct run_loop *loop);
json_t *document_progress(const struct eta *eta);
json_t *document_actions(const struct run_process *process); /* which may be NULL */
json_t *document_findings(const struct study *study);
json_t *document_reason(const struct reason *reason);
json_t *document_slow_steps(const struct slow_steps *slow);
json_t *document_quality(const struct quality *quality);
json_t *document_report(const struct run *run, const struct studies *studies);
