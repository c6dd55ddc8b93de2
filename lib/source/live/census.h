/* SPDX-License-Identifier: MIT */
#pragma once

#include "source/live/tree.h"

/* Queues a RECORD_THREAD for each thread of the job, and one to end them. Returns their number. */
size_t census_take(const struct tree *tree, uint64_t now_ns);
