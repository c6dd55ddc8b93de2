/* SPDX-License-Identifier: MIT */

/* Prints what the arm64 decoder makes of each word, in hex, on its input. */

#include "arch/arm64/a64.h"
#include <inttypes.h>
#include <stdio.h>

static void print_offset(const struct a64_offset *offset)
{
	printf(" %" PRId64 " %d %d %d", offset->constant, offset->index, offset->shift,
	       offset->extend);
}

int main(void)
{
	uint32_t word;

	while (scanf("%" SCNx32, &word) == 1) {
		struct a64 a = { 0 };
		bool valid = a64_decode((const uint8_t *)&word, sizeof(word), &a);

		printf("%d %d %d %u %d", valid, a.flow, a.target, a.written, a.sets_flags);
		printf(" %d %d %d %d %d", a.access.known, a.access.read, a.access.write,
		       a.access.size, a.access.base);
		print_offset(&a.access.offset);
		printf(" %d %d %d %d %d", a.operation.known, a.operation.narrow,
		       a.operation.operation, a.operation.result, a.operation.x);
		print_offset(&a.operation.y);
		putchar('\n');
	}
	return 0;
}
