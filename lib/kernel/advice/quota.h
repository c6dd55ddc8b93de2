/* SPDX-License-Identifier: MIT */
#pragma once

/* Caps on advice, for a job and for all the jobs of a user. Threads may share one. */

#include "util/macro.h"

/* Bytes a second. Unused ones add up for QUOTA_BURST_S. */
#define QUOTA_JOB_RATE (2 * GIB)
#define QUOTA_USER_RATE (4 * GIB)
#define QUOTA_BURST_S 2

/* Processes advised at once. Each costs the privileged side a thread. */
#define QUOTA_JOB_PROCESSES 256
#define QUOTA_USER_PROCESSES 512

struct quota;

/* Both return NULL when out of memory. `user` may be NULL, and gains a reference. */
struct quota *quota_new_user(void);
struct quota *quota_new_job(struct quota *user);

void quota_unref(struct quota *quota);
DEFINE_CLEANUP(struct quota *, quota_unref);

/* Counts a process in, with a reference that quota_leave() drops. Fails past the cap. */
bool quota_enter(struct quota *quota);
void quota_leave(struct quota *quota);

/* Takes all of the bytes or none. */
bool quota_take(struct quota *quota, uint64_t bytes, uint64_t now_ns);
