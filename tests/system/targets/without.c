/* SPDX-License-Identifier: MIT */

/* Usage: without ERRNO CALL[,CALL...] COMMAND...    Runs a command for which those calls fail. */

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int r = argc > 3 ? 0 : -1;

	for (const char *call; r == 0 && (call = strsep(&argv[2], ","));)
		r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(strtoul(argv[1], NULL, 10)),
		                     seccomp_syscall_resolve_name(call), 0);
	if (r == 0 && seccomp_load(filter) == 0)
		execv(argv[3], argv + 3);
	return 127;
}
