/* SPDX-License-Identifier: MIT */
#pragma once

/* Which levels get the debug registers. A pure function of the levels. */

#include "analysis/loop/choice.h"

/* x86 has four, and one is left to a debugger. */
#define COUNTED_MAX 3

/* The most needed first. */
size_t schedule_counts(const struct levels *levels, struct level *ret[static COUNTED_MAX]);
