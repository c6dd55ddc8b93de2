/* SPDX-License-Identifier: MIT */
#pragma once

/* The rules of docs/security.md, as functions of identities alone. */

#include "identity.h"

enum verdict {
	ACCESS_GRANTED,
	ACCESS_OUT_OF_SIGHT,
	ACCESS_OTHER_NAMESPACE,
	ACCESS_OTHER_USER,
	ACCESS_OTHER_GROUP,
	ACCESS_MORE_CAPABLE,
	ACCESS_UNDUMPABLE,
};

/* Whether the caller could ptrace the target. Where /proc leaves a doubt, it could not. */
enum verdict access_check(const struct identity *daemon, const struct identity *caller,
                          const struct identity *target);

/* Whether the caller may do all that the daemon may. */
bool access_is_administrator(const struct identity *daemon, const struct identity *caller);

/* Completes "process 123 ...". */
const char *access_explain(enum verdict verdict);

/* What a job may reach. Its worker parses the target's files, so it is trusted no further. */
struct clearance {
	struct identity daemon;
	struct identity owner; /* who attached */
	struct identity first; /* the process that they named, as it was then */
};

/* Whether a task may be part of the job. Only a `descendant` is known to stem from `first`. */
bool access_admits(const struct clearance *clearance, const struct identity *task, bool descendant);

/* Whether the job may hold a task's memory, which Yama guards as it does a debugger's attach. */
bool access_grants_memory(const struct clearance *clearance, const struct identity *task,
                          int ptrace_scope);

/* The uid whose limits apply: all the uids of a rootless container count as its maker. */
uid_t access_account(const struct identity *caller);
