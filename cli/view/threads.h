/* SPDX-License-Identifier: MIT */
#pragma once

/* The latest stacks of a run, the odd one first. */

#include "insight/run.h"
#include <jansson.h>

/* Returns 0 or -ENOMEM. */
int threads_print(const struct run *run);

/* An array, or NULL when out of memory. */
json_t *threads_document(const struct run *run);

/* Whether all the stacks of a job's latest snapshot are there. */
bool threads_are_whole(const struct run_job *job);
