/* SPDX-License-Identifier: MIT */
/* Spins for a moment and exits. It needs no 32-bit C library: -m32 -nostdlib -static. */

void start(void) __asm__("_start");

void start(void)
{
	for (volatile unsigned i = 0; i < 200000000; i++)
		continue;
#ifdef __i386__
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
#endif
}
