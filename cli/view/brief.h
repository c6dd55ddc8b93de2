/* SPDX-License-Identifier: MIT */
#pragma once

/* The few lines with which `run` and `analyze` end: the head of what `report` would say. */

#include "insight/run.h"
#include "model/options.h"

/* For all that a median and a few shares need, at 2 MiB for a process. */
#define BRIEF_STEPS 16384

struct brief {
	struct run run;
	bool failed;
};

#define BRIEF_EMPTY \
	((struct brief){ .run = { .max_steps = BRIEF_STEPS, .thins = true, .prunes = true } })

void brief_done(struct brief *brief);

/* An event sink for one job, with the brief as its context. */
void brief_take(void *context, struct event *event);

/* To stderr, if the job's end was seen. `log` is NULL where there is none. */
void brief_print(struct brief *brief, const struct job_options *options, const char *log,
                 bool json);
