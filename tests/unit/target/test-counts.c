/* SPDX-License-Identifier: MIT */

/*
 * Runs the loops of counted.c and counted.f90, as each compiler and level of optimisation made
 * them. The trap flag stands in for a breakpoint, so no debug register is needed.
 */

#include "../../fuzz/fuzz.h"
#include "arch/forest.h"
#include "self.h"
#include "target/counts.h"
#include "test.h"
#include "util/clock.h"
#include "util/rng.h"
#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <x86intrin.h>

#define ROUNDS 80
#define TRAP_FLAG 0x100
#define TID 1

struct trial {
	const char *name;
	uint64_t attach;  /* the round in which the marker is set */
	uint64_t stride;  /* of the readings */
	size_t outward;   /* the marker's loop lies so many levels out from the work */
	bool bursts;      /* the marker takes a break for half of each stride */
	uint64_t total;   /* the only one that may be given */
	bool is_limit;    /* and how */
	bool may_be_mute; /* else the last round must know its count, and that total */
};

static struct {
	struct self self;
	struct trial trial;
	const char *library;
	struct code_loop loop;
	bool marks_after_work;
	uint64_t round;
	uint64_t hit_round;
	struct progress last;
	uint64_t last_round;
	uint64_t origin;
} run;

static int work(const void *argument);

static void on_trap(int number, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;
	uint64_t ip = context->uc_mcontext.gregs[REG_RIP], stride = run.trial.stride;

	if (ip == (uintptr_t)work)
		context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	if (ip != run.loop.marker || (run.trial.bursts && run.round % stride < stride / 2))
		return;

	run.hit_round = run.round - run.marks_after_work;
	self_capture_context(&run.self, context);
	counts_note_hit(run.self.space,
	                &(struct record){
				.tid = TID,
				.time_ns = (run.round + 1) * NS_PER_S,
				.mark = { .ip = ip, .registers = run.self.registers },
			});
}

static void set_marker(uint64_t return_address)
{
	struct image *image = &run.self.space->image;
	struct code_loop loops[FOREST_DEPTH_MAX];
	const struct function *function;
	size_t n;

	space_refresh(run.self.space);
	function = space_function_at(run.self.space, return_address - 1);
	n = image->loops_at(image, function, return_address - 1, loops, ELEMENTSOF(loops));
	if (n == 0)
		return; /* the compiler has peeled this round off */

	run.loop = loops[n - 1 - run.trial.outward];
	run.marks_after_work = run.loop.marker >= return_address && run.loop.head < return_address;
}

#define CHECK(condition)                                                                   \
	ck_assert_msg(condition, "%s of %s, in round %lu: not %s, with %lu of %lu",        \
	              run.trial.name, run.library, run.round, #condition, run.last.rounds, \
	              run.last.total)

static void read_progress(void)
{
	struct image *image = &run.self.space->image;
	struct progress *last = &run.last;
	bool first = run.last_round == 0, was_from_start = last->from_start;
	uint64_t truth;

	if (!image->progress(image, TID, &run.loop, last))
		return;

	truth = last->time_ns ? run.hit_round : run.round;
	if (first || was_from_start != last->from_start)
		run.origin = last->from_start ? 0 : last->rounds - truth;
	run.last_round = run.round;
	CHECK(last->rounds - run.origin == truth);
	CHECK(last->rounds <= ROUNDS);
	CHECK(last->total == 0 || last->total == run.trial.total);
	CHECK(last->total == 0 || last->total_is_limit == run.trial.is_limit);
}

static int work(const void *argument)
{
	if (run.round >= run.trial.attach && !run.loop.marker)
		set_marker((uintptr_t)__builtin_return_address(0));
	else if (run.loop.marker && (run.round + 1) % run.trial.stride == 0)
		read_progress();

	if (++run.round < ROUNDS && run.loop.marker)
		__writeeflags(__readeflags() | TRAP_FLAG);
	return run.round == ROUNDS;
}

/* In a thread of its own, or the loops of the test would count too. */
static void *run_loop(void *loop)
{
	((void (*)(int (*)(const void *), int))loop)(work, ROUNDS);
	return NULL;
}

static void run_library(const char *path, struct trial trial)
{
	void *library = dlopen(path, RTLD_NOW);
	pthread_t thread;
	void *loop;

	ck_assert_msg(library, "%s", dlerror());
	loop = dlsym(library, trial.name);
	if (!loop)
		return;

	run = (__typeof__(run)){ .trial = trial, .library = strrchr(path, '/') + 1 };
	self_init(&run.self);
	ck_assert_int_eq(pthread_create(&thread, NULL, run_loop, loop), 0);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	self_done(&run.self);

	CHECK(run.round == ROUNDS && run.loop.marker);
	CHECK(trial.may_be_mute || (run.last.from_start && run.last.total == trial.total &&
	                            run.last_round + 2 * trial.stride >= ROUNDS));
}

static void try(struct trial trial)
{
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO };
	CLEANUP(globfree) glob_t libraries;

	trial.stride = MAX(trial.stride, 1);
	ck_assert_int_eq(glob(COUNTED_DIR "/counted-*.so", 0, NULL, &libraries), 0);
	ck_assert_int_eq(sigaction(SIGTRAP, &action, NULL), 0);
	FOREACH(path, libraries.gl_pathv, libraries.gl_pathc)
		run_library(*path, trial);
}

static const char *const usual[] = {
	"less",         "unequal", "from_one", "by_three", "tested_last", "in_memory",
	"counts_first", "global",  "member",   "aborts",   "over_array",  "callee_counts",
};

START_TEST(counts_a_usual_loop_after_a_late_attach)
{
	try((struct trial){ usual[_i], .attach = 50, .total = ROUNDS });
}

START_TEST(counts_through_the_breaks_of_a_marker)
{
	try((struct trial){ _i ? "less" : "in_memory", .stride = 10, .bursts = true,
	                    .total = ROUNDS });
}

START_TEST(calls_a_limit_a_limit)
{
	try((struct trial){ "converges", .attach = 50, .total = 10 * ROUNDS, .is_limit = true });
	try((struct trial){ "flagged", .attach = 50, .total = ROUNDS, .is_limit = true });
}

START_TEST(counts_a_loop_with_two_heads)
{
	try((struct trial){ "two_heads", .attach = 50, .outward = 1, .total = ROUNDS,
	                    .is_limit = true });
}

START_TEST(counts_from_a_start_that_is_still_held)
{
	try((struct trial){ "from_variable", .attach = 50, .total = ROUNDS });
}

START_TEST(counts_a_loop_without_a_bound)
{
	try((struct trial){ "endless", .attach = 50 });
}

static const char *const odd[] = { "callee_skips", "uneven", "downwards" };

START_TEST(is_right_or_mute_on_an_odd_loop)
{
	try((struct trial){ odd[_i], .attach = 50, .total = ROUNDS, .may_be_mute = true });
}

static const char *const nests[] = { "nested", "called", "called_in_memory" };

START_TEST(multiplies_through_the_loops_around)
{
	try((struct trial){ nests[_i], .total = ROUNDS });
	try((struct trial){ nests[_i], .attach = 45, .total = ROUNDS });
	try((struct trial){ nests[_i], .attach = 20, .stride = 4, .bursts = true,
	                    .total = ROUNDS });
	try((struct trial){ nests[_i], .stride = 16, .total = ROUNDS });
}

START_TEST(heeds_a_loop_around_whose_bound_is_not_understood)
{
	try((struct trial){ "called_from_one", .total = ROUNDS, .may_be_mute = true });
	try((struct trial){ "called_from_one", .attach = 45, .total = ROUNDS,
	                    .may_be_mute = true });
}

static const char *const irregular[] = { "growing", "every_other", "twice_a_round" };

START_TEST(adds_up_entries_that_do_not_multiply)
{
	try((struct trial){ .name = irregular[_i] });
	for (uint64_t attach = 41; attach < ROUNDS; attach += 12)
		try((struct trial){ irregular[_i], .attach = attach, .may_be_mute = true });
}

START_TEST(survives_damaged_code)
{
	CLEANUP(globfree) glob_t libraries;
	struct rng rng = { 1 };
	uint8_t bytes[256];

	ck_assert_int_eq(glob(COUNTED_DIR "/counted-*.so", 0, NULL, &libraries), 0);
	FOREACH(path, libraries.gl_pathv, libraries.gl_pathc) {
		const uint8_t *code = dlsym(dlopen(*path, RTLD_NOW), "nested");

		for (int round = 0; round < 500; round++) {
			memcpy(bytes, code, sizeof(bytes));
			for (int i = 0; i < round % 8; i++)
				bytes[rng_below(&rng, sizeof(bytes) / 2)] = rng_below(&rng, 256);
			ck_assert_int_eq(LLVMFuzzerTestOneInput(bytes, sizeof(bytes)), 0);
		}
	}
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, counts_a_usual_loop_after_a_late_attach, 0, ELEMENTSOF(usual));
	tcase_add_loop_test(tests, counts_through_the_breaks_of_a_marker, 0, 2);
	tcase_add_test(tests, calls_a_limit_a_limit);
	tcase_add_test(tests, counts_a_loop_with_two_heads);
	tcase_add_test(tests, counts_from_a_start_that_is_still_held);
	tcase_add_test(tests, counts_a_loop_without_a_bound);
	tcase_add_loop_test(tests, is_right_or_mute_on_an_odd_loop, 0, ELEMENTSOF(odd));
	tcase_add_loop_test(tests, multiplies_through_the_loops_around, 0, ELEMENTSOF(nests));
	tcase_add_test(tests, heeds_a_loop_around_whose_bound_is_not_understood);
	tcase_add_test(tests, survives_damaged_code);
	tcase_add_loop_test(tests, adds_up_entries_that_do_not_multiply, 0, ELEMENTSOF(irregular));
}
