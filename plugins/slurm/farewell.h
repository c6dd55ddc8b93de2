/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/macro.h"

/* Ends a job's output with a few lines about the logs in its folder, and takes at most until a
 * time. */
void farewell_say(const char *folder, uint64_t until_ns);
