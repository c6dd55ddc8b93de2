/* SPDX-License-Identifier: MIT */
#pragma once

/* Which level is the main loop, and which to count next. Pure functions of the levels. */

#include "analysis/loop/level.h"

/* x86 has four debug registers, and one is left to a debugger. */
#define COUNTED_MAX 3

/* What is reported while a slower loop may yet turn out to be the step. */
#define CONFIDENCE_IN_DOUBT 0.45

struct levels {
	struct level *const *items;
	size_t n;
	struct level *main; /* so far, or NULL */
};

/* NULL where there is none. */
struct level *choose_main(const struct levels *levels);

/* The most needed first. */
size_t choose_counted(const struct levels *levels, struct level *ret[static COUNTED_MAX]);

/* Whether a level runs beside the main one, within a level that repeats both. */
bool choice_is_peer(const struct level *main, const struct level *level);

/* That a user would call the main level's rounds the steps. */
double choice_confidence(const struct level *main);

/* Why a level is the main one or is not, as words for the user. */
const char *choice_reason(const struct level *main, const struct level *level);
