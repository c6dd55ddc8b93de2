/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The kernels that `phasectl calibrate` times, and that a skeleton is made of. Both must be the
 * same instructions, so they leave a compiler nothing to decide.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__
#define KERNEL_KEEP(value) __asm__ volatile("" : "+x"(value))
#define KERNEL_WIDEST __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define KERNEL_KEEP(value) __asm__ volatile("" : "+w"(value))
#define KERNEL_WIDEST
#endif

#define KERNEL_EACH(do) \
	do              \
	(a) do(b) do(c) do(d) do(e) do(f) do(g) do(h)
#define KERNEL_LINE_WORDS 8

#define KERNEL_SCALAR(x) \
	(x) *= 0.999;    \
	KERNEL_KEEP(x);  \
	(x) += 0.001;    \
	KERNEL_KEEP(x);

__attribute__((noinline)) static double kernel_scalar(uint64_t rounds)
{
	double a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;

	while (rounds-- > 0) {
		KERNEL_EACH(KERNEL_SCALAR)
	}
	return a + b + c + d + e + f + g + h;
}

typedef double kernel_vector_t __attribute__((vector_size(64)));

#define KERNEL_VECTOR(x) (x) = 0.999 * (x) + 0.001;

KERNEL_WIDEST static double kernel_vector(uint64_t rounds)
{
	kernel_vector_t a = { 2, 3, 4, 5, 6, 7, 8, 9 }, b = a + a, c = b + a, d = c + a;
	kernel_vector_t e = d + a, f = e + a, g = f + a, h = g + a;
	double sum = 0;

	while (rounds-- > 0) {
		KERNEL_EACH(KERNEL_VECTOR)
	}
	a += b + c + d + e + f + g + h;
	for (int i = 0; i < 8; i++)
		sum += a[i];
	return sum;
}

/* Reads a word of each line, and writes to one line in four. `n` counts words, in steps of 32. */
__attribute__((noinline)) static void kernel_sweep(volatile uint64_t *words, size_t n)
{
	for (size_t i = 0; i < n; i += 32)
		words[i] += words[i + 8] + words[i + 16] + words[i + 24];
}
