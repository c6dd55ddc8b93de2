/* SPDX-License-Identifier: MIT */
#pragma once

/* What --phased-signal asks for. */

struct notice {
	int signal;
	double ahead_ns; /* the time that the job needs after it */
};

/* "USR1", "SIGTERM@5min" or "10@300". Returns 0 or -EINVAL. */
int notice_parse(const char *text, struct notice *ret);
