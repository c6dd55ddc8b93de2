/* SPDX-License-Identifier: MIT */
#pragma once

/* Each rule fills in a finding, and returns whether it holds. One without `where` gets the loop's.
 */

#include "insight/study.h"
#include "util/format.h"
#include <math.h>
#include <stdio.h>

/* A finding about less of the time than this is not worth anyone's afternoon. */
#define SHARE_MIN 0.1
#define KERNEL_SHARE_MIN 0.05

#define SET(member, ...) snprintf(member, sizeof(member), __VA_ARGS__)

typedef bool rule(const struct study *study, struct finding *finding);

rule find_oversubscription, find_binding, find_contention, find_throttling;
rule find_rank_imbalance, find_thread_imbalance;
rule find_allocator, find_huge_pages, find_memory_growth;
rule find_reference_blas, find_scalar_multiply, find_interpreter, find_garbage_collection;
rule find_denormals, find_growing_work;
rule find_hang, find_input_wait;
rule find_device_sync, find_device_starved;

/* Its usage is zeros without a loop, and NaN without accounting: neither passes a threshold. */
static inline const struct blend *mean_step(const struct study *study)
{
	return &study->slow.baseline.pace.mean;
}

/* Or NULL. */
static inline const struct event_calls *calls_of(const struct study *study)
{
	return study->loop && study->loop->calls && study->loop->calls->steps > 0
	               ? study->loop->calls
	               : NULL;
}

/* The name of the user's innermost function, or else of the innermost. */
static inline const char *culprit_of(const struct where *where)
{
	return (where->n > 0 ? where_place(where->frames, where->n)->function : NULL) ?: "its code";
}
