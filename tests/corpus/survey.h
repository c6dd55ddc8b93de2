/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/clock.h"
#include <stdbool.h>

#define SURVEY_RATE_HZ 1000.0

/* How often a level that is counted has its counter read. */
#define SURVEY_REVIEW_NS (25 * NS_PER_MS)

/* The rest is what the survey needs of the program that runs it. */

/* Makes the markers that are set from now on uprobes, or again breakpoints. */
void capture_use_uprobes(bool use);

/* Closing a uprobe takes many milliseconds, so a second descriptor holds it. This is the last. */
int capture_take_uprobe(void);
