/* SPDX-License-Identifier: MIT */
#pragma once

/* The privileged side of --apply: a thread for each advised process, so no one waits for it. */

#include "kernel/advice/quota.h"
#include "model/options.h"
#include <sys/types.h>

/*
 * Returns a SOCK_SEQPACKET socket that answers each struct advice_request with a struct
 * advice_result, or a negative errno. It serves the process's present image, with the kinds of
 * advice that the options name, until the socket is closed. `quota` is the job's.
 */
int adviser_open(pid_t pid, const struct job_options *options, struct quota *quota);
