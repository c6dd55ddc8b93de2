/* SPDX-License-Identifier: MIT */
/* For a build without BPF. Since probes_new() fails, nothing else is reached. */

#include "kernel/probes.h"
#include <errno.h>

int probes_new(struct probes **ret, struct handle_reply *reply, struct error *error)
{
	return error_set(error, -EOPNOTSUPP, "this phased was built without BPF");
}

void probes_free(struct probes *probes)
{
}

int probes_follow(struct probes *probes, pid_t pid)
{
	return -EOPNOTSUPP;
}

void probes_forget(struct probes *probes, pid_t pid)
{
}

int probes_open_clock(struct probes *probes, pid_t tid, uint64_t period_ns)
{
	return -EOPNOTSUPP;
}
