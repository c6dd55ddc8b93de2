/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Carries out advice on one process, and may block for long. Requests are not trusted. None of
 * the advice changes what the process can read.
 */

#include "kernel/advice/fetcher.h"
#include "kernel/advice/headroom.h"
#include "kernel/advice/quota.h"
#include "model/control.h"
#include <stdio.h>

struct advisee {
	pid_t pid;
	int pidfd;
	int proc_fd;
	FILE *maps; /* this and the page map read as empty after an exec */
	int pagemap_fd;
	int hangup_fd;       /* borrowed: work is given up when it hangs up */
	struct quota *quota; /* borrowed */
	struct headroom headroom;
	struct fetcher fetcher;
	int home_node; /* that memory was last demoted from, or negative */
};

/* Call advisee_done() also after a failure. */
int advisee_init(struct advisee *advisee, pid_t pid, struct quota *quota, int hangup_fd);
void advisee_done(struct advisee *advisee);

/*
 * An empty request only asks whether that kind of advice is possible. Errors of its own:
 * EFAULT the range is not mapped as the advice needs   ENODATA nothing there to act on
 * EDQUOT over a cap                                    EBUSY   memory pressure
 * ENODEV nowhere to demote to
 */
struct advice_result advice_give(struct advisee *advisee, const struct advice_request *request);

/* Returns the bytes, or a negative errno as above and as fetcher_fetch(). */
int64_t advice_fetch(struct advisee *advisee, const struct fetch *fetch);
