/* SPDX-License-Identifier: MIT */

/* Loops for test-counts.c. Each round calls work() once, which says whether it is the last. */

#include <stdbool.h>
#include <stdlib.h>

#define LOOP(name) __attribute__((noinline)) void name(int (*work)(const void *), int n)
#define HIDDEN __attribute__((noinline, visibility("hidden")))

/* Hides from the compiler what a value is. */
#define OPAQUE(value)                         \
	({                                    \
		volatile int copy_ = (value); \
		copy_;                        \
	})

struct run {
	long step;
	long steps;
};

LOOP(less)
{
	for (int i = 0; i < n; i++)
		work((char *)NULL + i);
}

LOOP(unequal)
{
	for (size_t i = 0; i != (size_t)n; i++)
		work((char *)NULL + i);
}

LOOP(from_one)
{
	for (int i = 1; i <= n; i++)
		work((char *)NULL + i);
}

LOOP(by_three)
{
	for (int i = 5, end = 3 * n + 4; i < end; i += 3)
		work((char *)NULL + i);
}

LOOP(tested_last)
{
	int i = 0;

	do
		work((char *)NULL + i);
	while (++i < n);
}

LOOP(in_memory)
{
	for (int i = 0; i < n; i++)
		work(&i);
}

LOOP(counts_first)
{
	int i = 0;

	while (i < n) {
		i++;
		work(&i);
	}
}

LOOP(global)
{
	static struct run run;

	run.steps = n;
	for (run.step = 0; run.step < run.steps; run.step++)
		work(&run);
}

HIDDEN void run_all(struct run *run, int (*work)(const void *))
{
	for (; run->step < run->steps; run->step++)
		work(run);
}

LOOP(member)
{
	run_all(&(struct run){ 0, n }, work);
}

LOOP(aborts)
{
	int i = 0;

	do
		if (work((char *)NULL + i) < 0)
			abort();
	while (++i < n);
}

LOOP(over_array)
{
	static double array[1000];

	for (double *item = array, *end = array + n; item < end; item++)
		work(item);
}

LOOP(converges)
{
	for (int i = 0, limit = 10 * n; i < limit; i++)
		if (work((char *)NULL + i))
			break;
}

LOOP(flagged)
{
	volatile int last = false;

	for (int i = 0; last == false; i++) {
		if (i == n - 1)
			last = true;
		work((char *)NULL + i);
	}
}

LOOP(endless)
{
	for (int i = 0;; i++)
		if (work((char *)NULL + i))
			break;
}

void run_advance(struct run *run)
{
	run->step++;
}

LOOP(callee_counts)
{
	struct run run = { 0, n };

	while (run.step < run.steps) {
		work(&run);
		run_advance(&run);
	}
}

LOOP(callee_skips)
{
	struct run run = { 0, 2L * n };

	while (run.step < run.steps) {
		work(&run);
		run_advance(&run);
		run_advance(&run);
	}
}

LOOP(uneven)
{
	for (int i = 0, k = 0; i < 3 * n / 2; i++) {
		work(NULL);
		if (OPAQUE(k ^= 1))
			i++;
	}
}

LOOP(downwards)
{
	for (; n > 0; n--)
		work((char *)NULL + n);
}

/* A test at the top of the body has been copied to the loop's entry and to its end. */
__asm__(".text\n"
        ".globl two_heads\n"
        ".type two_heads, @function\n"
        "two_heads: .cfi_startproc\n"
        "	sub $24, %rsp; .cfi_def_cfa_offset 32\n"
        "	mov %rdi, (%rsp); mov %esi, 8(%rsp); movl $0, 12(%rsp)\n"
        "	test %esi, %esi; jle 2f\n"
        "1:	cmpl $0, 8(%rsp); jg 3f\n"
        "2:	xor %edi, %edi\n"
        "3:	call *(%rsp)\n"
        "	addl $1, 12(%rsp); mov 8(%rsp), %eax; cmp %eax, 12(%rsp); je 4f\n"
        "	test %eax, %eax; jg 1b; jmp 2b\n"
        "4:	add $24, %rsp; .cfi_def_cfa_offset 8\n"
        "	ret; .cfi_endproc\n"
        ".size two_heads, . - two_heads\n");

LOOP(from_variable)
{
	volatile int start = 1000;
	int first = start, end = first + n;

	for (int i = first; i < end; i++)
		work((char *)NULL + (i ^ first));
}

LOOP(nested)
{
	int epochs = OPAQUE(4), steps = n / epochs;

	for (int epoch = 0; epoch < epochs; epoch++)
		for (int i = 0; i < steps; i++)
			work((char *)NULL + i + epoch);
}

LOOP(called)
{
	for (long epoch = 0, epochs = OPAQUE(4); epoch < epochs; epoch++) {
		less(work, n / 4);
		(void)OPAQUE(epoch);
	}
}

/* clang tests a sum of the counter and the bound here. */
LOOP(called_from_one)
{
	int epochs = OPAQUE(4);

	for (int epoch = 1; epoch <= epochs; epoch++) {
		less(work, n / epochs);
		(void)OPAQUE(epoch);
	}
}

LOOP(called_in_memory)
{
	int epochs = OPAQUE(4);

	for (int epoch = 0; epoch < epochs; epoch++) {
		in_memory(work, n / epochs);
		(void)OPAQUE(epoch);
	}
}

/* 1 + 2 + 3 + 4 tenths. */
LOOP(growing)
{
	for (int epoch = 1, epochs = OPAQUE(4); epoch <= epochs; epoch++)
		less(work, epoch * n / 10);
}

LOOP(every_other)
{
	for (int epoch = 0, epochs = OPAQUE(8); epoch < epochs; epoch++)
		if (OPAQUE(epoch % 2 == 0))
			less(work, n / 4);
}

LOOP(twice_a_round)
{
	for (int epoch = 0, epochs = OPAQUE(2); epoch < epochs; epoch++) {
		less(work, n / 4);
		less(work, n / 4);
	}
}
