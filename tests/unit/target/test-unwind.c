/* SPDX-License-Identifier: MIT */

/* Stacks that the unwind tables and the sample's copy alone do not give. */

#include "self.h"
#include "test.h"
#include "util/rng.h"
#include <signal.h>
#include <sys/mman.h>

#define KEEP __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define PAGE 4096
#define TRAP_FLAG 0x100

/* Each kernel fills its frame with its argument, a return address that is not its own. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are pieces of a string */
#define KERNEL(name, directive, body)                                          \
	extern const uint8_t name[], name##_end[];                             \
	__asm__(".text\n" #name ":\n" directive(".cfi_startproc\n") body #name \
	        "_end:\n" directive(".cfi_endproc\n"))
/* NOLINTEND(bugprone-macro-parentheses) */
#define EMPTY_TABLE(text) text
#define NO_TABLE(text)

#define LOOP "mov $4, %ebp\n1: mov %rdi, -8(%rsp,%rbp,8)\n dec %ebp\n jnz 1b\n"

KERNEL(pushes, EMPTY_TABLE,
       "push %rbp\n push %rbx\n sub $32, %rsp\n" LOOP
       "add $32, %rsp\n pop %rbx\n pop %rbp\n ret\n");

/* As OpenBLAS: the old stack pointer is in a register, and the frame is larger than the copy. */
KERNEL(buffers, EMPTY_TABLE,
       "sub $16, %rsp\n mov %rbx, (%rsp)\n mov %rbp, 8(%rsp)\n mov %rsp, %rbx\n"
       "sub $28000, %rsp\n and $-4096, %rsp\n" LOOP
       "mov %rbx, %rsp\n mov (%rsp), %rbx\n mov 8(%rsp), %rbp\n add $16, %rsp\n ret\n");

/* As x264: it is on the aligned stack. */
KERNEL(aligns, NO_TABLE,
       "push %rbp\n mov %rsp, %rax\n and $-64, %rsp\n sub $64, %rsp\n mov %rax, 40(%rsp)\n" LOOP
       "mov 40(%rsp), %rsp\n pop %rbp\n ret\n");

/* The forward branch leads nowhere, and the return lies behind. */
KERNEL(winds, NO_TABLE,
       "push %rbp\n mov %rsp, %rbp\n jmp 2f\n1: leave\n ret\n2: push %rdi\n test %rdi, %rdi\n"
       "jz 3f\n jmp 1b\n3: jmp *%rdi\n");

static const struct kernel {
	const uint8_t *start;
	const uint8_t *end;
} kernels[] = {
	{ pushes, pushes_end },
	{ buffers, buffers_end },
	{ aligns, aligns_end },
	{ winds, winds_end },
};

static struct self self;
static struct kernel stepped;
static size_t n_steps, n_right;

static void set_up(void)
{
	self_init(&self);
}

static void tear_down(void)
{
	self_done(&self);
}

static bool frame_is(size_t index, const char *name)
{
	return index < self.stack.depth && streq(self.stack.frames[index].function->name, name);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
	ucontext_t *interrupted = context;
	const uint8_t *ip = (const uint8_t *)interrupted->uc_mcontext.gregs[REG_RIP];

	if (ip < stepped.start || ip >= stepped.end) {
		if (n_steps > 0)
			interrupted->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	self_capture_context(&self, interrupted);
	self_resolve(&self);
	n_steps++;
	n_right +=
		self.stack.complete && frame_is(1, "call_stepped") && frame_is(2, "step_through");
}

static KEEP void *return_address(void)
{
	return __builtin_return_address(0);
}

/* Its frame hangs on bp, which the kernels clobber. */
static KEEP void call_stepped(void *decoy, size_t size)
{
	*(volatile char *)__builtin_alloca(size) = 0;
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
	((void (*)(void *))stepped.start)(decoy);
	NO_TAIL_CALL();
}

static KEEP void step_through(struct kernel kernel)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };

	stepped = kernel;
	n_steps = n_right = 0;
	sigaction(SIGTRAP, &action, NULL);
	call_stepped(return_address(), kernel.end - kernel.start);
	ck_assert_uint_ge(n_steps, 9);
	ck_assert_uint_eq(n_right, n_steps);
}

START_TEST(every_instruction_of_assembly_has_its_caller)
{
	step_through(kernels[_i]);
}

START_TEST(so_has_jit_code_that_is_rewritten)
{
	uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	FOREACH(kernel, kernels, ELEMENTSOF(kernels))
		step_through((struct kernel){
			code, mempcpy(code, kernel->start, kernel->end - kernel->start) });
}

static KEEP void large_frame(void (*then)(void))
{
	volatile char local[100 * KIB];

	for (size_t i = 0; i < sizeof(local); i++)
		local[i] = 0;
	then();
	NO_TAIL_CALL();
}

static void capture(void)
{
	self_capture(&self);
	NO_TAIL_CALL();
}

static void resolve(void)
{
	self_resolve(&self);
}

static KEEP void capture_and_resolve(void)
{
	capture();
	resolve();
	NO_TAIL_CALL();
}

static KEEP void tail_calls(void (*then)(void))
{
	large_frame(then);
}

static KEEP void outer(void)
{
	tail_calls(capture_and_resolve);
	NO_TAIL_CALL();
}

START_TEST(frames_beyond_the_copy_are_read_late)
{
	outer();
	ck_assert(self.stack.complete);
	ck_assert(frame_is(self.stack.copied - 1, "large_frame"));
	ck_assert(frame_is(self.stack.copied, "outer") || frame_is(self.stack.copied + 1, "outer"));
}

static KEEP void successor(void)
{
	resolve();
	NO_TAIL_CALL();
}

/* The slot of large_frame()'s return address then holds that of another call. */
START_TEST(a_call_that_has_returned_gets_no_false_caller)
{
	large_frame(capture);
	successor();
	ck_assert(!self.stack.complete);
	ck_assert(frame_is(self.stack.depth - 1, "large_frame"));
}

struct noise {
	struct code_reader reader;
	uint8_t bytes[PAGE];
};

static size_t read_noise(struct code_reader *reader, uint64_t address, void *buffer, size_t size)
{
	size = MIN(size, less_by(PAGE, address));
	if (size > 0)
		memcpy(buffer, CONTAINER_OF(reader, struct noise, reader)->bytes + address, size);
	return size;
}

START_TEST(any_bytes_give_a_rule_that_is_safe_to_apply)
{
	struct noise noise = { .reader = { read_noise } };
	struct rng rng = { 3 };
	size_t n_rules = 0;

	for (int round = 0; round < 20; round++) {
		FOREACH(byte, noise.bytes, PAGE)
			*byte = rng_below(&rng, 2) ? rng_next(&rng) : 0x48 + rng_below(&rng, 0x18);
		for (uint64_t at = 0, last; at < PAGE; at += 7) {
			struct frame_rule rule = frame_infer(&noise.reader, at, &last);

			ck_assert(last >= at && last < PAGE && rule.cfa.base < RECORD_REGISTERS);
			FOREACH(save, rule.saves, rule.n_saves)
				ck_assert(save->base < FRAME_VALUES && save->value < FRAME_LOST);
			n_rules += rule.kind == FRAME_CALLED;
		}
	}
	ck_assert_uint_gt(n_rules, 100);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, every_instruction_of_assembly_has_its_caller, 0,
	                    ELEMENTSOF(kernels));
	tcase_add_test(tests, so_has_jit_code_that_is_rewritten);
	tcase_add_test(tests, frames_beyond_the_copy_are_read_late);
	tcase_add_test(tests, a_call_that_has_returned_gets_no_false_caller);
	tcase_add_test(tests, any_bytes_give_a_rule_that_is_safe_to_apply);
}
