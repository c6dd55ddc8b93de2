/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Opens one job's handles with the privileges of the calling process. It checks every field of a
 * request but the tasks that it names: the caller must know that they belong to the job.
 */

#include "kernel/advice/quota.h"
#include "kernel/handle.h"

struct opener;

/* Copies the options and opens nothing yet. Returns NULL when out of memory. */
struct opener *opener_new(const struct job_options *options);

/* Also takes the job out of the BPF programs. */
void opener_free(struct opener *opener);
DEFINE_CLEANUP(struct opener *, opener_free);

struct handle_provider *opener_provider(struct opener *opener);

/* Makes the job's advice count against its user's caps too. Call it before the first request. */
int opener_share_quota(struct opener *opener, struct quota *user);

/* Undoes HANDLE_FOLLOW, for a process that turned out not to be the job's after all. */
void opener_forget(struct opener *opener, pid_t pid);
