/* SPDX-License-Identifier: MIT */
#pragma once

/* A process's loops as a tree, with the reason why each is the main one or is not. */

#include "insight/run.h"

/* Returns an exit status. */
int nest_print(const struct run_process *process);

/* NULL when out of memory. */
struct json_t *nest_to_json(const struct run_process *process);
