/* SPDX-License-Identifier: MIT */

/*
 * probe PID bpf|perf: watches a process through the real kernel, with no analyser behind the
 * samples, and answers one command a line. An answer is rows of fields between tabs, then "end".
 *
 *   stack          the frames of a new sample, innermost first, each followed by its loops
 *   marker NAME    the level that --marker would give
 *   watch ADDRESS  counts the last sampled thread's reads of a byte
 *   hits           that count so far
 *   places NAME    reads that level's count many times: how often it was counted, and how often
 * away
 */

#include "kernel/opener.h"
#include "source/live/live.h"
#include "target/python/python.h"
#include "target/resolve.h"
#include "util/clock.h"
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#define RATE_HZ 1000
#define DRAIN_MS 2
#define HITS_MAX 100000
#define LOOPS_MAX 8
#define READINGS 5000

/* After so many a stack is taken even without Python in it. */
#define SAMPLES_MAX 500

struct probe {
	struct target_reader reader;
	struct live *live;
	struct space *space;
	pid_t tid;
	uint64_t since_ns;
	size_t samples; /* since then */
	struct stack stack;
	uint64_t watch; /* its id */
	uint64_t hits;
};

static int open_proc(struct target_reader *reader, pid_t pid, enum proc_file file)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, file == PROC_FILE_MEM ? "mem" : "maps");
	return open(path, O_RDONLY | O_CLOEXEC);
}

static int open_mapped(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap)
{
	return open(mmap->path, O_RDONLY | O_CLOEXEC);
}

static size_t open_debug(struct target_reader *reader, pid_t pid, const struct record_mmap *mmap,
                         const struct debuglink *link, int ret[static DEBUGLINK_PLACES])
{
	return 0;
}

static void guide(struct target_reader *reader, pid_t pid, const struct chain_guide *guide)
{
	live_guide(CONTAINER_OF(reader, struct probe, reader)->live, pid, guide);
}

static void take(void *context, const struct record *record)
{
	struct probe *probe = context;
	struct sample sample;

	probe->hits += record->type == RECORD_MARK && record->mark.marker == probe->watch;
	if (record->type != RECORD_SAMPLE || record->pid != probe->space->pid ||
	    record->time_ns < probe->since_ns || probe->samples >= SAMPLES_MAX ||
	    !resolve_sample(probe->space, record, &sample, &probe->stack))
		return;

	probe->tid = record->tid;
	probe->samples++;
	FOREACH(frame, probe->stack.frames, probe->stack.depth)
		if (frame->function->interpreted)
			probe->samples = SAMPLES_MAX;
}

static uint64_t drain(struct probe *probe)
{
	poll(NULL, 0, DRAIN_MS);
	return live_drain(probe->live, &(struct record_sink){ .take = take, .context = probe });
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): main() has checked `probe->space` */
static void print_loop(struct probe *probe, const struct code_loop *loop)
{
	struct image *image = &probe->space->image;
	struct source_line place = { 0 };
	struct progress progress = { 0 };
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool counted = image->progress(image, probe->tid, loop, &progress);
	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	image->locate(image, loop->function, loop->head, &place);
	printf("loop\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d", loop->function->name, place.line,
	       loop->code, loop->marker, loop->epoch, image->holds(image, loop));
	printf("\t%d\t%" PRIu64 "\t%d\t%" PRIu64 "\t%" PRIu64 "\t%d\t%" PRIu64 "\n", counted,
	       progress.rounds, progress.from_start, progress.total, progress.rounds_per_entry,
	       progress.total_is_limit, cost_ns);
}

static void print_stack(struct probe *probe)
{
	struct image *image = &probe->space->image;

	probe->since_ns = clock_ns(CLOCK_MONOTONIC);
	for (probe->samples = 0; probe->samples < SAMPLES_MAX && !live_is_over(probe->live);)
		drain(probe);

	printf("stack\t%d\n", probe->stack.complete);
	FOREACH(frame, probe->stack.frames, probe->stack.depth) {
		const struct function *function = frame->function;
		uint64_t address = frame->ip - (frame != probe->stack.frames);
		struct source_line place = { "", 0 };
		struct code_loop loops[LOOPS_MAX];
		size_t n_loops = image->loops_at(image, function, address, loops, LOOPS_MAX);

		image->locate(image, function, address, &place);
		printf("frame\t%s\t%s\t%u\t%d\t%" PRIu64 "\n", function->name,
		       function->library ?: "", place.line, function->interpreted, function->code);
		FOREACH(loop, loops, n_loops)
			print_loop(probe, loop);
	}
}

static void watch(struct probe *probe, uint64_t address)
{
	struct marker_request request = {
		.id = probe->watch + 1,
		.pid = probe->space->pid,
		.tid = probe->tid,
		.address = address,
		.data = true,
		.hits = HITS_MAX,
	};

	if (probe->watch > 0)
		breakpoints_clear(live_breakpoints(probe->live), probe->watch);
	probe->watch = request.id;
	probe->hits = 0;
	printf("watch\t%d\n", breakpoints_set(live_breakpoints(probe->live), &request));
}

static void print_hits(struct probe *probe)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	while (drain(probe) < now_ns)
		;
	printf("hits\t%" PRIu64 "\n", probe->hits);
}

static void print_places(struct probe *probe, const struct code_loop *loop)
{
	size_t counted = 0, away = 0;

	for (size_t i = 0; i < READINGS; i++) {
		struct progress progress;
		enum py_place place = python_place(probe->space, probe->tid, loop, &progress);

		counted += place == PY_COUNTED;
		away += place == PY_AWAY;
	}
	printf("places\t%zu\t%zu\n", counted, away);
}

static void answer(struct probe *probe, const char *command, const char *argument)
{
	struct image *image = &probe->space->image;
	struct code_loop loop;

	if (streq(command, "stack"))
		print_stack(probe);
	else if (streq(command, "marker") && image->marker_named(image, argument, &loop))
		print_loop(probe, &loop);
	else if (streq(command, "places") && image->marker_named(image, argument, &loop))
		print_places(probe, &loop);
	else if (streq(command, "watch"))
		watch(probe, strtoull(argument, NULL, 0));
	else if (streq(command, "hits"))
		print_hits(probe);
	puts("end");
	fflush(stdout);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

int main(int argc, char **argv)
{
	struct job_options options = { .code_source = "clock", .memory_source = "none" };
	static struct probe probe = { .reader = { .open_proc = open_proc,
		                                  .open_mapped = open_mapped,
		                                  .open_debug = open_debug,
		                                  .guide = guide } };
	char line[512], command[16], argument[256];
	struct error error = { 0 };
	struct catalog catalog;
	struct opener *opener;
	pid_t pid;

	if (argc != 3)
		return EXIT_FAILURE;
	pid = (pid_t)strtol(argv[1], NULL, 10);
	options.no_bpf = streq(argv[2], "perf");
	opener = opener_new(&options);
	if (live_new(opener_provider(opener), pid, false, &probe.live, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	printf("transport\t%s\t%s\nend\n", live_sources(probe.live)->bpf ? "bpf" : "perf",
	       live_sources(probe.live)->bpf_reason);
	fflush(stdout);

	catalog_init(&catalog);
	probe.space = space_new(pid, &probe.reader, &catalog, NULL);
	if (!probe.space)
		abort();
	live_set_rate(probe.live, RATE_HZ, true);
	while (fgets(line, sizeof(line), stdin) &&
	       sscanf(line, "%15s %255s", command, argument) > 0)
		answer(&probe, command, argument);

	space_free(probe.space);
	catalog_done(&catalog);
	live_free(probe.live);
	opener_free(opener);
	return EXIT_SUCCESS;
}
