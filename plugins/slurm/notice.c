/* SPDX-License-Identifier: MIT */
#include "notice.h"
#include "util/macro.h"
#include "util/parse.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>

/* As for Slurm's own --signal. */
#define AHEAD_DEFAULT_NS 60e9

static int find_signal(const char *name)
{
	uint64_t number;

	if (parse_count(name, &number) == 0)
		return number < NSIG ? (int)number : 0;
	if (strncasecmp(name, "SIG", 3) == 0)
		name += 3;
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && strcasecmp(name, sigabbrev_np(signal)) == 0)
			return signal;
	return 0;
}

int notice_parse(const char *text, struct notice *ret)
{
	struct notice notice = { .ahead_ns = AHEAD_DEFAULT_NS };
	const char *at = strchrnul(text, '@');
	char name[32];

	snprintf(name, sizeof(name), "%.*s", (int)(at - text), text);
	notice.signal = find_signal(name);
	if (notice.signal == 0 || notice.signal == SIGKILL || notice.signal == SIGSTOP ||
	    (*at && parse_duration(at + 1, &notice.ahead_ns) < 0))
		return -EINVAL;
	*ret = notice;
	return 0;
}
