/* SPDX-License-Identifier: MIT */
#pragma once

/* What is wrong with a job, in the words that every view uses. */

#include "view/words.h"

#define VERDICT_LINES 3

struct verdict_lines {
	struct phrase lines[VERDICT_LINES];
	size_t n;
};

/* The weightiest findings of all programs, or how the first one runs. */
void words_verdict(const struct studies *studies, struct verdict_lines *ret);

/* "Steps wait for their input: 70% of the time, in load at data.py:12". */
struct phrase words_finding(const struct event_finding *finding);

/* "up to 70% of the time", "40% of its memory". */
struct phrase words_cost(const struct event_finding *finding);

/* Who lags, or that none does. */
struct phrase words_balance(const struct balance *balance);

/* Whether a user would act on one of a process's alerts, now that the rest of them is known. */
bool alert_matters(const struct run_process *process, const struct event *alert);

void print_frames(const char *indent, const struct event_frame *frames, size_t n);
void print_findings(const struct study *study);
