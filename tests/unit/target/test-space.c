/* SPDX-License-Identifier: MIT */
#include "self.h"
#include "test.h"
#include "util/fd.h"
#include "util/rng.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define PAGE 4096

static struct self self;
double known_table[1 << 16];

/* Two nested loops, and unwind tables that ignore a push, as hand-written kernels have them. */
void nested_loops(void), outer_head(void), outer_tail(void), inner_head(void), after_push(void);
__asm__(".text\n.type nested_loops, @function\nnested_loops: .cfi_startproc\n push %rbx\n"
        "after_push: nop\nouter_head: nop\ninner_head: dec %eax\n jnz inner_head\n dec %ecx\n"
        "outer_tail: jnz outer_head\n pop %rbx\n ret\n.cfi_endproc\n"
        ".size nested_loops, . - nested_loops\n");

static void set_up(void)
{
	self_init(&self);
}

static void tear_down(void)
{
	self_done(&self);
}

static size_t count_frames(const char *name)
{
	size_t n = 0;

	FOREACH(frame, self.stack.frames, self.stack.depth)
		n += streq(frame->function->name, name);
	return n;
}

static KEEP void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		self_capture(&self);
	NO_TAIL_CALL();
}

static KEEP void *thread_main(void *depth)
{
	recurse((int)(intptr_t)depth);
	NO_TAIL_CALL();
	return NULL;
}

static void run_thread(void *(*start)(void *), intptr_t argument)
{
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, start, (void *)argument), 0);
	pthread_join(thread, NULL);
	self_resolve(&self);
}

START_TEST(unwinds_to_the_first_function)
{
	run_thread(thread_main, 20);
	ck_assert_str_eq(self.stack.frames[0].function->name, "self_capture");
	ck_assert_uint_eq(count_frames("recurse"), 20);
	ck_assert_str_eq(self.stack.frames[21].function->name, "thread_main");
	ck_assert(self.stack.complete);

	ck_assert_uint_eq(self.stack.frames[0].sp, self.registers[RECORD_REGISTER_SP]);
	FOREACH(frame, &self.stack.frames[1], self.stack.depth - 1)
		ck_assert_mem_eq(self.stack_copy + (frame->sp - self.stack.frames[0].sp) - 8,
		                 &frame->ip, 8);
}

START_TEST(a_short_copy_gives_a_true_prefix)
{
	struct stack whole;

	run_thread(thread_main, 20);
	whole = self.stack;
	closep(&self.space->memory_fd); /* as in a recording, nothing can be read late */
	while (self.record.sample.stack_size > 8) {
		self.record.sample.stack_size -= 7;
		self_resolve(&self);
		ck_assert_mem_eq(self.stack.frames, whole.frames,
		                 self.stack.depth * sizeof(struct frame));
		ck_assert(self.stack.complete == (self.stack.depth == whole.depth));
	}
	ck_assert_uint_eq(self.stack.depth, 1);
}

START_TEST(a_deep_stack_is_cut)
{
	run_thread(thread_main, STACK_FRAMES_MAX + 10);
	ck_assert_uint_eq(self.stack.depth, STACK_FRAMES_MAX);
	ck_assert(!self.stack.complete);
}

static int compare_in_libc(const void *a, const void *b)
{
	recurse(1);
	return 0;
}

static void on_signal(int number)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), compare_in_libc); /* NOLINT(bugprone-signal-handler) */
}

/* Aligning a frame of varying size makes gcc keep its address in memory. */
static KEEP void *realigned(void *size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *varying = __builtin_alloca((uintptr_t)size);

	aligned[0] = varying[0] = 0;
	raise(SIGUSR1);
	return (void *)(intptr_t)(aligned[0] + varying[0]);
}

START_TEST(unwinds_through_libc_a_signal_and_a_realigned_frame)
{
	signal(SIGUSR1, on_signal);
	run_thread(realigned, 100);
	ck_assert_uint_eq(count_frames("on_signal"), 1);
	ck_assert_uint_eq(count_frames("realigned"), 1);
}

START_TEST(wrong_unwind_tables_invent_no_caller)
{
	uint64_t pushed = (uintptr_t)inner_head;

	self.record.sample = (struct record_sample){
		.ip = (uintptr_t)after_push,
		.registers = self.registers,
		.stack = (const uint8_t *)&pushed,
		.stack_size = sizeof(pushed),
	};
	self_resolve(&self);
	ck_assert_uint_eq(self.stack.depth, 1);
}

START_TEST(finds_functions_and_their_loops)
{
	struct image *image = &self.space->image;
	const struct function *function = space_function_named(self.space, "nested_loops");
	struct code_loop loops[4];

	ck_assert_ptr_eq(function, self_sample_at(&self, inner_head)->function);
	ck_assert_uint_eq(function->start, (uintptr_t)nested_loops);
	ck_assert_uint_eq(image->loops_at(image, function, (uintptr_t)inner_head, loops, 4), 2);
	ck_assert_uint_eq(loops[0].head, (uintptr_t)outer_head);
	ck_assert(image->holds(image, &loops[0]));
	ck_assert_uint_eq(loops[1].head, (uintptr_t)inner_head);
	ck_assert_ptr_null(space_function_named(self.space, "no_such_function"));
	ck_assert_ptr_null(space_function_at(self.space, (uintptr_t)known_table));
}

START_TEST(names_the_variant_of_an_indirect_function)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);

	ck_assert_str_eq(self_sample_at(&self, dlsym(libc, "strlen"))->function->name, "strlen");
	ck_assert(self_sample_at(&self, dlsym(libc, "sched_yield"))->spinning);
	ck_assert(!self_sample_at(&self, dlsym(libc, "qsort"))->spinning);
}

START_TEST(names_the_vdso)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);

	if (getauxval(AT_SYSINFO_EHDR))
		ck_assert_str_eq(self_sample_at(&self, dlsym(vdso, "__vdso_time"))->function->name,
		                 "time");
}

START_TEST(names_areas)
{
	struct image *image = &self.space->image;
	struct area area;

	self_sample_at(&self, nested_loops);
	ck_assert(image->area_at(image, (uintptr_t)&known_table[60000], &area));
	ck_assert_str_eq(area.name, "known_table");
	ck_assert(area.variable);
	ck_assert_uint_eq(area.start, (uintptr_t)known_table);
	ck_assert_uint_eq(area.end - area.start, sizeof(known_table));

	ck_assert(image->area_at(image, (uintptr_t)__builtin_frame_address(0), &area));
	ck_assert_int_eq(area.backing, REGION_BACKING_STACK);
	ck_assert(!image->area_at(image, PAGE, &area));
}

START_TEST(follows_rewritten_jit_code)
{
	uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	self.registers[6] = 0x600000;
	self.registers[7] = 0x700000;
	memcpy(code, (uint8_t[]){ 0x8b, 0x07, 0xc3 }, 3); /* mov (%rdi), %eax; ret */
	ck_assert_uint_eq(self_sample_at(&self, code)->accesses[0].address, 0x700000);
	ck_assert_str_eq(self.sample.function->name, "jit");
	code[1] = 0x06; /* (%rsi) */
	ck_assert_uint_eq(self_sample_at(&self, code)->accesses[0].address, 0x600000);

	ck_assert_ptr_nonnull(space_function_at(self.space, (uintptr_t)code));
	munmap(code, PAGE);
	ck_assert_ptr_null(space_function_at(self.space, (uintptr_t)code));
}

START_TEST(decodes_from_memory_where_the_file_is_out_of_reach)
{
	self.deny_files = true;
	ck_assert_uint_eq(self_sample_at(&self, inner_head)->mix.total, 2);
	ck_assert_str_eq(self.sample.function->name, program_invocation_short_name);
	ck_assert_uint_eq(self.sample.function->start, 0);
}

START_TEST(branches_from_elsewhere_are_left_out)
{
	uintptr_t ip = (uintptr_t)inner_head, from = ip + (_i ? MIB : 8);

	self.record.sample = (struct record_sample){
		.ip = ip, .branches = &(struct record_branch){ from, from - 8 }, .n_branches = 1
	};
	self_resolve(&self);
	ck_assert_uint_eq(self.sample.n_branches, !_i);
}

START_TEST(no_address_comes_from_an_unsaved_register)
{
	/* mov (%rbx),%rax; mov (%rdi),%rcx; jmp to the first */
	static const uint8_t loop[] = { 0x48, 0x8b, 0x03, 0x48, 0x8b, 0x0f, 0xeb, 0xf8 };
	uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
	                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code + PAGE / 2, loop, sizeof(loop));
	self.registers[3] = 0x10000000;
	self.registers[7] = 0x20000000;
	ck_assert_uint_eq(self_sample_at(&self, code + PAGE / 2)->n_accesses, 2);
	self.record.sample.unsaved = REGISTER_BIT(3);
	self_resolve(&self);
	ck_assert_uint_eq(self.sample.n_accesses, 1);
	ck_assert_uint_eq(self.sample.accesses[0].address, 0x20000000);
	munmap(code, PAGE);
}

START_TEST(samples_pay_for_reading_the_maps)
{
	size_t pages = 20000, samples = 50000;
	char *memory = mmap(NULL, pages * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < pages; i += 2)
		mprotect(memory + i * PAGE, PAGE, PROT_READ);
	for (size_t i = 0; i < samples; i++)
		self_sample_at(&self, (void *)PAGE);
	munmap(memory, pages * PAGE);

	ck_assert_uint_ge(self.maps_opened, 2);
	ck_assert_uint_le(self.maps_opened * pages, 2 * samples + 2 * pages);
}

START_TEST(a_recording_trusts_only_a_matching_build_id)
{
	const struct mapping *mapping;
	const struct binary *binary;
	uint8_t id[BUILD_ID_SIZE_MAX] = { 0 };
	uint64_t code = self_sample_at(&self, inner_head)->code, shift = 0x7000;

	mapping = maps_find(self.space->maps, (uintptr_t)inner_head);
	binary = mapping->module->binary;
	memcpy(id, binary->build_id, MIN(binary->build_id_size, sizeof(id)));
	for (int attempt = 0; attempt < 3; attempt++) {
		CLEANUP(space_freep) struct space *space = space_new(1, NULL, &self.catalog, NULL);
		struct place place;

		id[0] ^= attempt == 2;
		maps_add(space->maps,
		         &(struct record_mmap){ mapping->start + shift, mapping->end + shift,
		                                mapping->offset, true, mapping->path, id,
		                                attempt == 1 ? 0 : sizeof(id) });
		place = space_place(space, (uintptr_t)inner_head + shift, false);
		ck_assert_str_eq(place.function->name,
		                 attempt == 0 ? "nested_loops" : program_invocation_short_name);
		ck_assert((place.code == code) == (attempt == 0));
	}
}

static int copy_of_self(void)
{
	CLEANUP(closep) int original = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	int fd = memfd_create("copy", MFD_CLOEXEC);

	ck_assert_int_gt(sendfile(fd, original, NULL, INT_MAX), 0);
	return fd;
}

START_TEST(survives_a_file_that_shrinks)
{
	uint64_t address = (uintptr_t)inner_head -
	                   (self_sample_at(&self, inner_head), self.space->modules[0]->bias);
	CLEANUP(closep) int fd = copy_of_self();
	struct binary *binary = catalog_open(&self.catalog, dup(fd));

	ck_assert_uint_ne(catalog_site(&self.catalog, binary, address, true)->function, 0);
	ck_assert_int_eq(ftruncate(fd, 0), 0);
	ck_assert_uint_eq(catalog_site(&self.catalog, binary, address + 1, true)->function, 0);
}

/* Damages the header, the program and section headers, and the tables that they lead to. */
static void damage(int fd, struct binary *binary, struct rng *rng)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)binary->bytes;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(binary->bytes + header->e_shoff);

	for (int i = 0; i < 40; i++) {
		const Elf64_Shdr *section = &sections[rng_below(rng, header->e_shnum)];
		uint64_t places[] = {
			rng_below(rng, 1024),
			header->e_shoff + rng_below(rng, header->e_shnum * sizeof(*section)),
			section->sh_offset + rng_below(rng, MIN(section->sh_size, 64)),
			section->sh_offset + rng_below(rng, section->sh_size),
		};
		uint8_t byte = rng_next(rng);

		ck_assert_int_eq(pwrite(fd, &byte, 1, places[rng_below(rng, 4)] % binary->size), 1);
	}
}

START_TEST(survives_damaged_files)
{
	struct binary *original;
	struct rng rng = { 7 };
	struct symbol symbol;
	size_t found = 0;

	self_sample_at(&self, nested_loops);
	original = self.space->modules[0]->binary;
	for (int round = 0; round < 150; round++) {
		CLEANUP(binary_freep) struct binary *binary = NULL;
		int fd = copy_of_self();

		damage(fd, original, &rng);
		if (binary_open(fd, &binary) < 0)
			continue;
		for (int i = 0; i < 100; i++) {
			uint64_t address = rng_below(&rng, original->end);

			found += symbols_function_at(binary, address, &symbol);
			symbols_variable_at(binary, address, &symbol);
			frames_rule(binary, address, &(bool){ false });
		}
		symbols_function_named(binary, "main", &symbol.start);
	}
	ck_assert_uint_gt(found, 100);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, unwinds_to_the_first_function);
	tcase_add_test(tests, a_short_copy_gives_a_true_prefix);
	tcase_add_test(tests, a_deep_stack_is_cut);
	tcase_add_test(tests, unwinds_through_libc_a_signal_and_a_realigned_frame);
	tcase_add_test(tests, wrong_unwind_tables_invent_no_caller);
	tcase_add_test(tests, finds_functions_and_their_loops);
	tcase_add_test(tests, names_the_variant_of_an_indirect_function);
	tcase_add_test(tests, names_the_vdso);
	tcase_add_test(tests, names_areas);
	tcase_add_test(tests, follows_rewritten_jit_code);
	tcase_add_loop_test(tests, branches_from_elsewhere_are_left_out, 0, 2);
	tcase_add_test(tests, no_address_comes_from_an_unsaved_register);
	tcase_add_test(tests, decodes_from_memory_where_the_file_is_out_of_reach);
	tcase_add_test(tests, samples_pay_for_reading_the_maps);
	tcase_add_test(tests, a_recording_trusts_only_a_matching_build_id);
	tcase_add_test(tests, survives_a_file_that_shrinks);
	tcase_add_test(tests, survives_damaged_files);
}
