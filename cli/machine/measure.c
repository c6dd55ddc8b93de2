/* SPDX-License-Identifier: MIT */

/* Each figure is the median of several short trials, which take turns with those of the others. */

#include "machine/measure.h"
#include "machine/kernels.h"
#include "session/host.h"
#include "stats/stats.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/rng.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRIALS 5
#define TRIAL_NS (15 * NS_PER_MS)

#define SWEEP_BYTES_MIN (16 * KIB)
#define SWEEP_BYTES_LEAST (256 * MIB) /* the largest, unless the last cache calls for more */
#define SWEEP_CACHES 8

#define CHASE_LINES_MAX (1 << 20)
#define FAULT_BYTES (16 * MIB)
#define SHARED_NS (100 * NS_PER_MS)
#define SHARERS_MAX 256

struct arena {
	uint64_t *words;
	size_t bytes;
};

struct sharer {
	pthread_t thread;
	struct arena arena;
	double bytes_per_ns;
};

static void arena_done(struct arena *arena)
{
	if (arena->words)
		munmap(arena->words, arena->bytes);
}

static bool arena_init(struct arena *arena, size_t bytes)
{
	void *words = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*arena = (struct arena){ words == MAP_FAILED ? NULL : words, bytes };
	return arena->words;
}

/* Time on a core, so that a neighbour who takes the core away spoils nothing. */
static uint64_t now_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static double rounds_per_ns(double (*kernel)(uint64_t rounds))
{
	const uint64_t batch = 200000;
	uint64_t start_ns = now_ns(), rounds = 0;
	volatile double sink;

	for (; now_ns() - start_ns < TRIAL_NS; rounds += batch)
		sink = kernel(batch);
	(void)sink;
	return (double)rounds / (double)(now_ns() - start_ns);
}

static double sweep_rate(uint64_t *words, size_t bytes, uint64_t least_ns)
{
	size_t batch = howmany(16 * MIB, bytes), sweeps = 0;
	uint64_t start_ns;

	kernel_sweep(words, bytes / sizeof(*words));
	for (start_ns = now_ns(); now_ns() - start_ns < least_ns; sweeps += batch)
		for (size_t i = 0; i < batch; i++)
			kernel_sweep(words, bytes / sizeof(*words));
	return (double)(sweeps * bytes) / (double)(now_ns() - start_ns);
}

/* Sattolo's shuffle makes one cycle through the lines, or through a part of them that is spread
 * out. */
static double chase_ns(uint64_t *words, size_t bytes)
{
	size_t n = MIN(bytes / sizeof(*words) / KERNEL_LINE_WORDS, CHASE_LINES_MAX);
	size_t apart = (bytes / sizeof(*words) / KERNEL_LINE_WORDS / n) * KERNEL_LINE_WORDS;
	const size_t batch = 20000;
	uint64_t start_ns, at = 0, loads = 0;
	struct rng rng = { 1 };

	for (size_t i = 0; i < n; i++) {
		size_t other = i > 0 ? rng_below(&rng, i) * apart : 0;

		words[i * apart] = i > 0 ? words[other] : 0;
		words[other] = i * apart;
	}
	for (start_ns = now_ns(); now_ns() - start_ns < TRIALS * TRIAL_NS / 2; loads += batch)
		for (size_t i = 0; i < batch; i++)
			at = ((volatile uint64_t *)words)[at];
	return (double)(now_ns() - start_ns) / (double)loads;
}

/* With giving the page back, as a program that faults in each step also does. */
static double fault_ns(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint64_t start_ns = now_ns();
	struct arena arena;

	if (!arena_init(&arena, FAULT_BYTES))
		return NAN;
	madvise(arena.words, arena.bytes, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < arena.bytes; at += page)
		((volatile char *)arena.words)[at] = 1;
	arena_done(&arena);
	return (double)(now_ns() - start_ns) * (double)page / FAULT_BYTES;
}

static void *share(void *context)
{
	struct sharer *sharer = context;

	sharer->bytes_per_ns = sweep_rate(sharer->arena.words, sharer->arena.bytes, SHARED_NS);
	return NULL;
}

static double shared_rate(const struct arena *arena, size_t n)
{
	size_t words = arena->bytes / sizeof(uint64_t) / n / 512 * 512, started = 0;
	struct sharer sharers[SHARERS_MAX];
	double sum = 0;

	FOREACH(sharer, sharers, n) {
		sharer->arena =
			(struct arena){ arena->words + started * words, words * sizeof(uint64_t) };
		if (pthread_create(&sharer->thread, NULL, share, sharer) != 0)
			break;
		started++;
	}
	FOREACH(sharer, sharers, started) {
		pthread_join(sharer->thread, NULL);
		sum += sharer->bytes_per_ns;
	}
	return sum;
}

static double count_cores(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static bool read_cache(unsigned index, const char *name, char text[static 32])
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu0/cache/index%u/%s", index, name);
	return file_read_text(AT_FDCWD, path, text, 32) > 0;
}

static void find_caches(struct machine *machine)
{
	char type[32], size[32];

	for (unsigned i = 0; machine->n_caches < MACHINE_CACHES_MAX && read_cache(i, "type", type);
	     i++)
		if (type[0] != 'I' && read_cache(i, "size", size) && strtod(size, NULL) > 0)
			machine->cache_bytes[machine->n_caches++] = strtod(size, NULL) * KIB;
}

static void measure_rates(struct machine *machine, const struct arena *arena)
{
	double scalar[TRIALS], vector[TRIALS], faults[TRIALS], shared[TRIALS];
	double rates[MACHINE_SWEEPS_MAX][TRIALS];

	for (size_t trial = 0; trial < TRIALS; trial++) {
		scalar[trial] = KERNEL_SCALAR_FLOPS * rounds_per_ns(kernel_scalar);
		vector[trial] = KERNEL_VECTOR_FLOPS * rounds_per_ns(kernel_vector);
		fault_ns(); /* so that the pages are those just freed, which a hypervisor still
		               backs */
		faults[trial] = fault_ns();
		for (size_t i = 0; i < machine->n_sweeps; i++)
			rates[i][trial] = sweep_rate(arena->words, (size_t)machine->sweeps[i].bytes,
			                             TRIAL_NS);
		shared[trial] = shared_rate(arena, MIN((size_t)machine->cores, SHARERS_MAX));
	}

	machine->scalar_flops_per_ns = stats_median(scalar, TRIALS);
	machine->vector_flops_per_ns = stats_median(vector, TRIALS);
	machine->fault_ns = stats_median(faults, TRIALS);
	machine->shared_bytes_per_ns = stats_median(shared, TRIALS);
	for (size_t i = 0; i < machine->n_sweeps; i++) {
		machine->sweeps[i].bytes_per_ns = stats_median(rates[i], TRIALS);
		machine->sweeps[i].latency_ns =
			chase_ns(arena->words, (size_t)machine->sweeps[i].bytes);
	}
}

int machine_measure(struct machine *ret, struct error *error)
{
	CLEANUP(arena_done) struct arena arena = { 0 };
	struct machine machine = {
		.cores = count_cores(),
		.memory_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
		.page_bytes = (double)sysconf(_SC_PAGESIZE),
		.message_ns = NAN,
		.message_bytes_per_ns = NAN,
	};
	double most;
	size_t bytes = SWEEP_BYTES_MIN / 2;

	host_cpu(machine.cpu, sizeof(machine.cpu));
	find_caches(&machine);
	most = machine.n_caches > 0 ? SWEEP_CACHES * machine.cache_bytes[machine.n_caches - 1] : 0;
	most = fmin(fmax(most, SWEEP_BYTES_LEAST), fmin(machine.memory_bytes / 8, 2 * GIB));
	while ((double)(bytes * 2) <= most)
		machine.sweeps[machine.n_sweeps++].bytes = (double)(bytes *= 2);
	if (!arena_init(&arena, bytes))
		return error_set(error, -errno, "cannot get %zu MiB to measure memory with: %m",
		                 (size_t)(bytes / MIB));

	memset(arena.words, 0, bytes);
	measure_rates(&machine, &arena);
	*ret = machine;
	return 0;
}
