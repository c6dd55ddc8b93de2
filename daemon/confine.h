/* SPDX-License-Identifier: MIT */
#pragma once

/* How the broker's programs give up its privileges. Each returns 0 or a negative errno. */

#include "util/macro.h"
#include <sys/types.h>

/* A call that is allowed where (argument & mask) == value. */
struct call_condition {
	const char *call;
	unsigned argument;
	uint32_t mask;
	uint32_t value;
};

/* Lowers a resource limit for good. */
int confine_limit(int resource, uint64_t value);

/* Takes the ids, becomes undumpable, and drops every capability. */
int confine_ids(uid_t uid, gid_t gid);

/* Allows these calls, ended by NULL, and those with which any program uses what it already holds.
 */
int confine_calls(const char *const *calls, const struct call_condition *conditions, size_t n);
