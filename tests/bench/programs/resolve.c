/* SPDX-License-Identifier: MIT */

/*
 * Resolves every sample of a recording with nothing behind the pipeline: this file stands in for
 * the engine. Prints one line of figures, and with a second argument each stack as well.
 */

#include "session/pipeline.h"
#include "source/perf/recording.h"
#include "util/clock.h"
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static struct {
	struct image *image;
	pid_t pid;
	struct sample sample;
	struct stack stack;
} last;

static struct {
	double samples;
	double with_address;
	double addresses;
	double unmapped;
	double frames;
	double complete;
	double ns;
	double slowest_ns;
	double warm_ns;
	double warm_stack_ns;
} totals;

int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image)
{
	last.image = process->state == PROCESS_EXIT ? NULL : image;
	last.pid = pid;
	return 0;
}

void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack)
{
	last.sample = *sample;
	if (stack)
		last.stack = *stack;
}

void engine_record(struct engine *engine, const struct record *record)
{
}

static uint64_t time_feed(struct pipeline *pipeline, const struct record *record)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	pipeline_feed(pipeline, record);
	return clock_ns(CLOCK_MONOTONIC) - began_ns;
}

static void count(pid_t pid, uint64_t ns)
{
	struct area area;

	totals.samples++;
	totals.ns += ns;
	totals.slowest_ns = MAX(totals.slowest_ns, ns);
	totals.with_address += last.sample.n_accesses > 0;
	totals.addresses += last.sample.n_accesses;
	totals.frames += last.stack.depth;
	totals.complete += last.stack.complete;
	FOREACH(access, last.sample.accesses, last.sample.n_accesses)
		totals.unmapped += last.image && pid == last.pid &&
		                   !last.image->area_at(last.image, access->address, &area);
}

static void print_stack(void)
{
	printf("%s %s", last.sample.spinning ? "spin" : "work",
	       last.stack.complete ? "whole" : "cut");
	FOREACH(frame, last.stack.frames, last.stack.depth)
		printf(" %s", frame->function->name);
	printf("\n");
}

int main(int argc, char **argv)
{
	CLEANUP(recording_freep) struct recording *recording = NULL;
	CLEANUP(pipeline_freep) struct pipeline *pipeline = NULL;
	struct perf_decoded decoded;
	struct error error;
	struct rusage usage;

	if (recording_open(STDIN_FILENO, &recording, &error) < 0 ||
	    pipeline_new(NULL, NULL, &pipeline) < 0)
		return EXIT_FAILURE;

	while (recording_next(recording, &decoded, &error) > 0) {
		uint64_t ns = time_feed(pipeline, &decoded.record);

		if (decoded.record.type != RECORD_SAMPLE)
			continue;
		count(decoded.record.pid, ns);
		totals.warm_stack_ns += time_feed(pipeline, &decoded.record);
		decoded.record.sample.stack_size = 0;
		totals.warm_ns += time_feed(pipeline, &decoded.record);
		if (argc > 1)
			print_stack();
	}

	getrusage(RUSAGE_SELF, &usage);
	printf("samples=%.0f with_address=%.3f addresses=%.2f unmapped=%.5f frames=%.1f whole=%.2f "
	       "warm_us=%.2f warm_stack_us=%.2f mean_us=%.1f slowest_ms=%.1f peak_mib=%ld\n",
	       totals.samples, totals.with_address / totals.samples,
	       totals.addresses / totals.with_address, totals.unmapped / totals.addresses,
	       totals.frames / totals.samples, totals.complete / totals.samples,
	       totals.warm_ns / totals.samples / 1e3, totals.warm_stack_ns / totals.samples / 1e3,
	       totals.ns / totals.samples / 1e3, totals.slowest_ns / 1e6, usage.ru_maxrss / 1024);
	return EXIT_SUCCESS;
}
