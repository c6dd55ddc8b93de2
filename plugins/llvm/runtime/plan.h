/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads a plan (see format.h) with the numbers of one call. It is the compiler's, and trusted. */

#include "zone.h"
#include <stdarg.h>

struct plan {
	const int64_t *next;
	uint64_t integers[PLAN_INTEGERS_MAX];
	double reals[PLAN_REALS_MAX];
	struct zone zones[PLAN_SCOPES_MAX];
	struct span watched[PLAN_WATCHED_MAX];
	int64_t n_watched;
};

/* Reads up to the pattern's own part. Returns NULL, or why the original loops must run. */
const char *plan_begin(struct plan *plan, const int64_t *words, va_list parameters);

static inline int64_t plan_word(struct plan *plan)
{
	return *plan->next++;
}

struct form plan_form(struct plan *plan);

/* Whether writing these bytes might change a parameter. */
bool plan_watches(const struct plan *plan, struct span bytes);

/* The bytes that an access may touch. Fails for addresses that no array has. */
bool access_extent(const struct zone *zone, const struct form *address, int64_t size,
                   struct span *ret);

/* Says what became of a call, if $PHASED_PATTERNS_LOG is set. */
void plan_log(const char *place, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* What compiled code calls. Where they return 0, nothing has been written. */
struct stencil;
int phased_product(const char *place, const int64_t *words, ...);
struct stencil *phased_stencil_begin(const char *place, const int64_t *words, ...);

/* Returns NULL after the last line, and then frees the stencil. */
const int64_t *phased_stencil_next(struct stencil *stencil);
