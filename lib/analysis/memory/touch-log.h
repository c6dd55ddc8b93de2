/* SPDX-License-Identifier: MIT */
#pragma once

/* The sampled addresses of recent steps. Everything known about memory is fitted to these. */

#include "analysis/phase/walk.h"
#include "model/step.h"

#define TOUCH_LOG_SIZE 8192

/* How many of the oldest go when it is full. */
#define TOUCH_LOG_TURNOVER 3072

#define PAGE_BYTES (4 * KIB)

/* No process maps memory this high, and sums of lower addresses cannot overflow. */
#define ADDRESS_LIMIT (UINT64_C(1) << 57)

struct touch {
	uint64_t address; /* first, for sorting */
	const struct function *function;
	uint64_t index;  /* of its iteration */
	uint64_t serial; /* counts touches in order of time */
	uint32_t site;
	uint32_t phase;
	float cpu_ns;       /* of its step, that it stands for */
	float bytes_per_ns; /* that its loop would move, going by its instructions; or 0 */
	uint16_t position;  /* in its iteration, in 65536ths */
	uint16_t latency_cycles;
	struct move move;
	bool placed : 1;  /* `position` holds: not so in a batch, nor once the boundary has moved */
	bool undated : 1; /* `index` may be one off those of later touches */
	bool read : 1;
	bool write : 1;
	bool kernel : 1;
	unsigned level : 3;
};

struct origins;

/* Start from zeros. */
struct touch_log {
	struct touch *touches; /* in any order, but for those of the last step */
	size_t n_touches;
	size_t capacity;
	uint64_t serial; /* of the next touch */
	uint64_t index;  /* of the next iteration */
	uint64_t count;  /* iterations in the last step */
	uint64_t steps;
	struct walker walker;
	const struct origins *origins; /* of the same process, or NULL; outlasts touch_log_done() */
};

void touch_log_done(struct touch_log *recent);

/* Returns how many touches it appended: dense steps are thinned, and so is one that finds no room.
 */
size_t touch_log_add(struct touch_log *recent, const struct step *step);
