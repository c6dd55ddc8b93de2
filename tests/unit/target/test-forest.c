/* SPDX-License-Identifier: MIT */
#include "../../fuzz/fuzz.h"
#include "arch/forest.h"
#include "test.h"
#include "util/rng.h"
#include <errno.h>

/* Assembles a function, and finds the loops around HERE. The outermost must have HEAD and MARKER.
 */
#define HEAD "\n71:\n"
#define MARKER "\n72:\n"
#define HERE "\n73:\n"
#define CALL "\ncall 70b\n"
#define LINE "\n.fill 64, 1, 0xfc\n"
#define EXPECT(depth, text)                                                                      \
	do {                                                                                     \
		const uint8_t *at_[5];                                                           \
		__asm__(".pushsection .rodata\n.p2align 6\n70:\n" text "\n" LINE "74:\n"         \
		        ".popsection\nlea 70b(%%rip), %0\nlea 71b(%%rip), %1\n"                  \
		        "lea 72b(%%rip), %2\nlea 73b(%%rip), %3\nlea 74b(%%rip), %4"             \
		        : "=r"(at_[0]), "=r"(at_[1]), "=r"(at_[2]), "=r"(at_[3]), "=r"(at_[4])); \
		expect(depth, at_);                                                              \
	} while (0)

static void expect(size_t depth, const uint8_t *const at[static 5])
{
	CLEANUP(forest_freep) struct forest *forest = NULL;
	struct forest_loop loops[FOREST_DEPTH_MAX];

	ck_assert_int_eq(forest_new((struct code){ at[0], at[4] - at[0] }, 0, &forest), 0);
	ck_assert_uint_eq(forest_loops_at(forest, at[3] - at[0], loops), depth);
	if (depth == 0)
		return;

	ck_assert_uint_eq(loops[0].head, at[1] - at[0]);
	ck_assert_uint_eq(loops[0].marker, at[2] - at[0]);
}

START_TEST(nests_loops)
{
	EXPECT(2, HEAD MARKER CALL "1:" HERE CALL "jne 1b\n jne 71b\n ret");
	EXPECT(1, HEAD MARKER HERE CALL "1:" CALL "jne 1b\n jne 71b\n ret");
	EXPECT(0, HEAD MARKER CALL "jne 71b\n" HERE "ret");
}

START_TEST(a_jump_back_is_not_yet_a_loop)
{
	EXPECT(0, "jne 1f\n" HEAD MARKER "ret\n 1:" HERE CALL "jmp 71b");
}

START_TEST(holds_a_block_that_lies_outside)
{
	EXPECT(1, HEAD MARKER CALL "je 2f\n 1: jne 71b\n ret\n 2:" HERE CALL "jmp 1b");
}

START_TEST(marks_the_body_of_a_loop_with_its_test_at_the_top)
{
	EXPECT(1, "jmp 71f\n" MARKER HERE CALL HEAD "cmp %%eax, %%ebx\n jl 72b\n ret");
}

START_TEST(keeps_the_marker_out_of_a_hot_line_and_off_a_branch)
{
	EXPECT(2, HEAD "cld\n 1:" HERE "cld\n jne 1b\n je 72f\n" LINE MARKER "jne 71b\n ret");
}

START_TEST(follows_a_switch)
{
	EXPECT(1, HEAD MARKER CALL "jmp *%%rax\n .p2align 4, 0x90\n" CALL
	                           "jmp 71b\n .p2align 4, 0x90\n" HERE CALL "jmp 71b");
}

START_TEST(a_tail_call_is_no_switch)
{
	EXPECT(0, "jmp 71f\n" HERE CALL HEAD MARKER "pop %%rbx\n jmp *%%rax");
}

START_TEST(a_call_that_never_returns_is_no_way_in)
{
	EXPECT(1, "je 3f\n jne 4f\n cld\n 4: jne 71f\n cld\n" HEAD MARKER HERE CALL
	          "je 2f\n 1: jne 71b\n ret\n 3:" CALL "2:" CALL "jmp 1b");
}

START_TEST(skips_a_function_that_is_too_large)
{
	static const uint8_t bytes[DECODE_FUNCTION_SIZE_MAX + 1];
	struct forest *forest;

	ck_assert_int_eq(forest_new((struct code){ bytes, sizeof(bytes) }, 0, &forest), -EFBIG);
}

/* Short jumps, calls, returns and padding at random, which the fuzzer's own checks judge. */
START_TEST(survives_any_tangle)
{
	static const uint8_t pieces[][2] = {
		{ 0x75 },       { 0x75 },       { 0x75 },       { 0xeb },       { 0xff, 0xd0 },
		{ 0xff, 0xe0 }, { 0x66, 0x90 }, { 0xf3, 0xc3 }, { 0x89, 0xc3 }, { 0x89, 0xc3 },
	};
	struct rng rng = { 1 };
	uint8_t bytes[400];

	for (int round = 0; round < 2000; round++) {
		for (size_t i = 0; i < sizeof(bytes); i += 2) {
			const uint8_t *piece = pieces[rng_below(&rng, ELEMENTSOF(pieces))];

			bytes[i] = piece[0];
			bytes[i + 1] = piece[1] ?: rng_below(&rng, 256) & (round % 8 ? 0xfe : 0xff);
		}
		ck_assert_int_eq(LLVMFuzzerTestOneInput(bytes, rng_below(&rng, sizeof(bytes))), 0);
	}
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, nests_loops);
	tcase_add_test(tests, a_jump_back_is_not_yet_a_loop);
	tcase_add_test(tests, holds_a_block_that_lies_outside);
	tcase_add_test(tests, marks_the_body_of_a_loop_with_its_test_at_the_top);
	tcase_add_test(tests, keeps_the_marker_out_of_a_hot_line_and_off_a_branch);
	tcase_add_test(tests, follows_a_switch);
	tcase_add_test(tests, a_tail_call_is_no_switch);
	tcase_add_test(tests, a_call_that_never_returns_is_no_way_in);
	tcase_add_test(tests, skips_a_function_that_is_too_large);
	tcase_add_test(tests, survives_any_tangle);
}
