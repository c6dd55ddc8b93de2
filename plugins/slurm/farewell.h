/* SPDX-License-Identifier: MIT */
#pragma once

#include "insight/digest.h"

/*
 * Ends a job's output with a few lines about the logs in its folder, which it reads at most until
 * a time. The digest, if it has a file, gets the verdict.
 */
void farewell_say(const char *folder, uint64_t until_ns, struct digest *digest);
