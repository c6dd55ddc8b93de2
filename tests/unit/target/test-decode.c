/* SPDX-License-Identifier: MIT */
#include "arch/decode.h"
#include "test.h"
#include "util/rng.h"

/* Assembles a snippet and samples it where it says "HERE". */
#define HERE "\n8:\n"
#define SAMPLE(kernel, text)                                                                   \
	({                                                                                     \
		const uint8_t *start_, *here_, *end_;                                          \
		__asm__(".pushsection .rodata\n7:\n" text "\n9:\n.popsection\n"                \
		        "lea 7b(%%rip), %0\nlea 8b(%%rip), %1\nlea 9b(%%rip), %2"              \
		        : "=r"(start_), "=r"(here_), "=r"(end_));                              \
		take_sample((struct code){ start_, end_ - start_ }, here_ - start_, (kernel)); \
	})

enum {
	AX = 5,
	CX = 100,
	SP = 0x7ff00000,
	SI = 0x20000000,
	DI = 0x10000000,
	IP = 0x400000
};

static struct decode_cache *cache;
static struct plan plan;

static struct sample take_sample(struct code code, size_t at, bool kernel)
{
	static const uint64_t registers[RECORD_REGISTERS] = { AX, CX, 0, 0, SP, 0, SI, DI };
	struct sample sample = { .ip = IP, .kernel = kernel };

	decode_plan_cached(cache, code, at, &plan);
	plan_run(&plan, registers, &sample);
	return sample;
}

static void check_only(struct sample sample, uint64_t address)
{
	ck_assert_uint_eq(sample.n_accesses, 1);
	ck_assert_uint_eq(sample.accesses[0].address, address);
}

START_TEST(evaluates_operands_ahead)
{
	struct sample sample = SAMPLE(false, HERE "movsd 16(%%rdi,%%rax,8), %%xmm0\n"
	                                          "vmovups %%ymm0, (%%rsi)\n ret");

	ck_assert_uint_eq(sample.n_accesses, 2);
	ck_assert_uint_eq(sample.accesses[0].address, DI + 16 + 8 * AX);
	ck_assert_uint_eq(sample.accesses[0].base, DI);
	ck_assert(sample.accesses[0].read && !sample.accesses[0].write);
	ck_assert_uint_eq(sample.accesses[1].address, SI);
	ck_assert_uint_eq(sample.accesses[1].size, 32);
	ck_assert(sample.accesses[1].write && !sample.accesses[1].read);
	check_only(SAMPLE(false, HERE "mov 100(%%rip), %%eax\n ret"), IP + 6 + 100);
}

START_TEST(looks_through_arithmetic)
{
	check_only(SAMPLE(false, HERE "imul $3, %%rax, %%rdx\n shl $4, %%rdx\n sub %%rcx, %%rdx\n"
	                              "lea (%%rdi,%%rdx), %%r9\n incl (%%r9)"),
	           DI + (AX * 3 << 4) - CX);
	check_only(SAMPLE(false,
	                  HERE "sub %%ecx, %%eax\n sar $1, %%eax\n cltq\n mov (%%rdi,%%rax), %%al"),
	           DI - 48);
	check_only(SAMPLE(false, HERE "sub %%ecx, %%eax\n mov (%%rdi,%%rax), %%al"),
	           DI + (UINT64_C(1) << 32) - 95);
}

START_TEST(never_uses_an_unknown_register)
{
	check_only(SAMPLE(false, HERE "mov (%%rdi), %%rax\n mov (%%rsi,%%rax), %%rcx"), DI);
	ck_assert_uint_eq(SAMPLE(false, HERE "mov $1, %%al\n mov (%%rsi,%%rax), %%rcx").n_accesses,
	                  0);
	ck_assert_uint_eq(SAMPLE(false, HERE "cmovz %%rsi, %%rdi\n incl (%%rdi)").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, HERE "mul %%rcx\n incl (%%rdi,%%rdx)").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, HERE "pop %%rdi\n incl (%%rdi)").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, HERE "jz 9f\n incl (%%rdi)").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, HERE "call *%%rax\n incl (%%rdi)").n_accesses, 0);
}

START_TEST(ignores_what_is_no_known_access)
{
	ck_assert_uint_eq(SAMPLE(false,
	                         HERE "lea (%%rdi), %%rdx\n nopl (%%rdi)\n prefetcht0 (%%rdi)\n"
	                              "prefetchw (%%rdi)\n mov %%fs:(%%rdi), %%edx\n"
	                              "mov %%gs:(%%rdi), %%edx\n push %%rax\n incl (%%rbx)\n"
	                              "vgatherdpd %%ymm2, (%%rdi,%%xmm1,8), %%ymm0")
	                          .n_accesses,
	                  0);
}

START_TEST(takes_the_stack_only_for_want_of_better)
{
	check_only(SAMPLE(false, HERE "mov 8(%%rsp), %%rdx\n incl (%%rdi)"), DI);
	check_only(SAMPLE(false, HERE "mov 8(%%rsp), %%rdx\n incl 4096(%%rsp)"), SP + 8);
}

START_TEST(merges_an_unrolled_stream)
{
	struct sample sample = SAMPLE(false, HERE "mov (%%rdi), %%edx\n mov %%edx, 64(%%rdi)");

	check_only(sample, DI);
	ck_assert(sample.accesses[0].read && sample.accesses[0].write);
}

START_TEST(looks_behind_and_round_the_loop)
{
	check_only(SAMPLE(false, "addsd (%%rdi,%%rax,8), %%xmm0" HERE "ret"), DI + 8 * AX);
	check_only(SAMPLE(false, "1: incl (%%rdi,%%rax,4)\n nop" HERE "inc %%rax\n jnz 1b"),
	           DI + 4 * (AX + 1));
	check_only(SAMPLE(false, "1: incl (%%rdi,%%rax,4)" HERE "inc %%rax\n jnz 1b"), DI + 4 * AX);
	ck_assert_uint_eq(SAMPLE(false, "mov (%%rdi), %%rdi" HERE "ret").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, "jz 8f\n incl (%%rdi)" HERE "ret").n_accesses, 0);
	ck_assert_uint_eq(SAMPLE(false, "incl (%%rdi)" HERE "dec %%eax\n jnz 8b").n_accesses, 0);
}

START_TEST(in_the_kernel_only_a_fault_has_an_address)
{
	struct sample copy = SAMPLE(true, HERE "rep movsb\n incl (%%rdi)");

	check_only(SAMPLE(true, "incl (%%rsi)" HERE "incl (%%rdi)\n incl 4096(%%rsi)"), DI);
	ck_assert_uint_eq(SAMPLE(true, "syscall" HERE "incl (%%rdi)").n_accesses, 0);
	ck_assert_uint_eq(copy.n_accesses, 2);
	ck_assert(copy.accesses[0].address == DI && copy.accesses[0].write);
	ck_assert(copy.accesses[1].address == SI && copy.accesses[1].read);
	ck_assert_int_eq(copy.accesses[1].stride, ACCESS_STRIDE_UNIT);
}

#define STRIDE(text) SAMPLE(false, "1:" text "\n jnz 1b").accesses[0].stride

START_TEST(tells_strides)
{
	ck_assert_int_eq(STRIDE(HERE "incl (%%rdi,%%rax,4)\n inc %%rax"), ACCESS_STRIDE_UNIT);
	ck_assert_int_eq(STRIDE("movslq %%eax, %%rdx" HERE "incl (%%rdi,%%rdx,4)\n sub $1, %%eax"),
	                 ACCESS_STRIDE_UNIT);
	ck_assert_int_eq(STRIDE(HERE "incl (%%rdi)\n add $4096, %%rdi"), ACCESS_STRIDE_WIDE);
	ck_assert_int_eq(STRIDE(HERE "incl (%%rdi)\n add %%rcx, %%rdi"), ACCESS_STRIDE_WIDE);
	ck_assert_int_eq(
		STRIDE("mov (%%rsi), %%eax\n add $4, %%rsi" HERE "incl (%%rdi,%%rax)\n nop"),
		ACCESS_STRIDE_COMPUTED);
	ck_assert_int_eq(STRIDE("imul %%rcx, %%rdx\n mov %%rdx, %%rax\n shr $40, %%rax" HERE
	                        "incl (%%rdi,%%rax)"),
	                 ACCESS_STRIDE_COMPUTED);
	ck_assert_int_eq(STRIDE(HERE "mov (%%rdi), %%rdi"), ACCESS_STRIDE_COMPUTED);
	ck_assert_int_eq(STRIDE(HERE "incl (%%rdi)"), ACCESS_STRIDE_UNKNOWN);
}

START_TEST(counts_the_innermost_loop)
{
	SAMPLE(false, "mulsd %%xmm0, %%xmm0\n1: vfmadd231pd (%%rdi), %%ymm1, %%ymm0\n"
	              "addsd %%xmm1, %%xmm2" HERE "divss %%xmm1, %%xmm3\n movapd %%xmm0, (%%rsi)\n"
	              "lea 8(%%rdi), %%rdi\n jnz 1b\n mulpd %%xmm0, %%xmm0");
	ck_assert_mem_eq(&plan.mix, (&(struct instruction_mix){ 6, 2, 1, 1, 2, 2, false, 1 }),
	                 sizeof(plan.mix));
	ck_assert(!plan.spins);

	SAMPLE(false, "1: pause" HERE "cmp (%%rdi), %%eax\n jz 1b");
	ck_assert(plan.spins);
}

START_TEST(survives_any_bytes)
{
	CLEANUP(freep) struct decode_cache *owned = decode_cache_new();
	struct rng rng = { 3 };
	uint8_t bytes[200];
	size_t accesses = 0;

	for (int round = 0; round < 5000; round++) {
		struct code code = { bytes, 1 + rng_below(&rng, sizeof(bytes)) };
		size_t at = rng_below(&rng, code.size);
		struct sample sample, cached;

		FOREACH(byte, bytes, sizeof(bytes))
			*byte = rng_next(&rng);
		cache = NULL;
		sample = take_sample(code, at, false);
		cache = owned;
		cached = take_sample(code, at, false);
		if (sample.n_accesses > SAMPLE_ACCESSES_MAX ||
		    cached.n_accesses != sample.n_accesses ||
		    cached.accesses[0].address != sample.accesses[0].address)
			ck_abort_msg("round %d", round);
		accesses += sample.n_accesses;
	}
	cache = NULL;
	ck_assert_uint_gt(accesses, 250);
}

/* Walks two rows from %rdi and %rsi, within a loop that then does `outer`. */
#define NEST(inner, outer)                                                                     \
	({                                                                                     \
		SAMPLE(false,                                                                  \
		       "1: xor %%eax, %%eax\n 2:" HERE "movsd (%%rdi,%%rax,8), %%xmm1\n" inner \
		       "\n inc %%rax\n cmp %%rcx, %%rax\n jne 2b\n" outer                      \
		       "\n dec %%r8\n jne 1b\n ret");                                          \
		plan.mix.product;                                                              \
	})
#define DOT "mulsd (%%rsi,%%rax,8), %%xmm1\n addsd %%xmm1, %%xmm0"

START_TEST(a_matrix_product_pairs_one_row_with_many)
{
	ck_assert(NEST(DOT, "add %%rdx, %%rsi"));
	ck_assert(NEST("vfmadd231sd (%%rsi,%%rax,8), %%xmm1, %%xmm0", "add %%rdx, %%rsi"));
	ck_assert(!NEST(DOT, ""));
	ck_assert(!NEST(DOT, "add %%rdx, %%rsi\n add %%rdx, %%rdi"));
	ck_assert(!NEST(DOT, "ret"));
}
END_TEST

START_TEST(a_recurrence_is_no_matrix_product)
{
	ck_assert(
		!NEST("mulsd (%%rsi,%%rax,8), %%xmm0\n addsd %%xmm1, %%xmm0", "add %%rdx, %%rsi"));
	ck_assert(!NEST("vfmadd213sd (%%rsi,%%rax,8), %%xmm1, %%xmm0", "add %%rdx, %%rsi"));
	ck_assert(!NEST("mulsd %%xmm0, %%xmm1\n addsd (%%rsi,%%rax,8), %%xmm1\n"
	                "movapd %%xmm1, %%xmm0",
	                "add %%rdx, %%rsi"));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_matrix_product_pairs_one_row_with_many);
	tcase_add_test(tests, a_recurrence_is_no_matrix_product);
	tcase_add_test(tests, evaluates_operands_ahead);
	tcase_add_test(tests, looks_through_arithmetic);
	tcase_add_test(tests, never_uses_an_unknown_register);
	tcase_add_test(tests, ignores_what_is_no_known_access);
	tcase_add_test(tests, takes_the_stack_only_for_want_of_better);
	tcase_add_test(tests, merges_an_unrolled_stream);
	tcase_add_test(tests, looks_behind_and_round_the_loop);
	tcase_add_test(tests, in_the_kernel_only_a_fault_has_an_address);
	tcase_add_test(tests, tells_strides);
	tcase_add_test(tests, counts_the_innermost_loop);
	tcase_add_test(tests, survives_any_bytes);
}
