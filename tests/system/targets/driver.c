/* SPDX-License-Identifier: MIT */

/* An OpenCL driver that gets no further than being loaded. */

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void load(void)
{
#if defined(HANGS)
	for (;;)
		pause();
#elif defined(CRASHES)
	abort();
#else
	fputs("some chatter\n\033[2Jno licence\n", stderr);
	_exit(3);
#endif
}
