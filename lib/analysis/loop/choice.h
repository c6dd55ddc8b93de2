/* SPDX-License-Identifier: MIT */
#pragma once

/* Which level is the main loop. Pure functions of the levels. */

#include "analysis/loop/level.h"

/* What is reported while a slower loop may yet turn out to be the step. */
#define CONFIDENCE_IN_DOUBT 0.45

struct levels {
	struct level *const *items;
	size_t n;
	struct level *main; /* so far, or NULL */
};

/* NULL where there is none. */
struct level *choose_main(const struct levels *levels);

/* Whether it holds the thread well enough to be counted. */
bool choice_is_present(const struct level *level);

/* Whether it goes round so fast that its verdict is worth waiting for. */
bool choice_is_soon_judged(const struct level *level);

/* Whether the loops within a level are of no interest, for good or for now. */
bool choice_shadows(const struct levels *levels, const struct level *level);

/* The innermost level around that only repeats the job, or NULL. */
const struct level *choice_repeater(const struct level *level);

/* Whether a level runs beside the main one, within a level that repeats both. */
bool choice_is_peer(const struct level *main, const struct level *level);

/* That a user would call the main level's rounds the steps. */
double choice_confidence(const struct level *main);

/* Why a level is the main one or is not, as words for the user. */
const char *choice_reason(const struct level *main, const struct level *level);
