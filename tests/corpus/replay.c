/* SPDX-License-Identifier: MIT */
/*
 * Plays a survey to the engine as if it were live, and prints the events. The engine gets the rate,
 * the ticks and the markers that it asks for, at fixed costs. Where the survey did not count a
 * level, that level's known rounds are laid over the samples that fell within it.
 */

#include "event/write.h"
#include "levels.h"
#include "survey.h"
#include "util/fd.h"
#include "util/parse.h"
#include "util/rng.h"
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>

#define MARKERS_MAX 4096

/* As on the virtual machine of docs/benchmarks.md. The last three are phased's own time. */
#define SAMPLE_NS 18000
#define STACK_SAMPLE_NS 24000
#define HIT_NS 11000
#define RESOLVE_NS 4000
#define UNWIND_NS 15000
#define TICK_NS 60000

/* From a hit that wakes the session to its tick. */
#define WAKE_NS (200 * NS_PER_US)

struct marker {
	struct marker_request request;
	const struct level *level; /* NULL if it was on no stack */
	uint64_t hits_left;
	uint64_t hit_ns;
	bool wake;
	size_t round; /* for hits that are made up: the next one, its time, */
	uint64_t next_ns;
	uint64_t until_ns; /* and for how long the thread is known to be within the level */
};

struct thread {
	uint64_t unsampled_ns;
};

struct replay {
	struct control control;
	struct tape *tape;
	struct engine *engine;
	struct map levels;
	struct map images;  /* pid -> struct image * */
	struct map threads; /* tid -> struct thread */
	struct marker markers[MARKERS_MAX];
	size_t n_markers;
	uint64_t registers;

	struct rng rng;
	double rate_hz;
	bool stacks;
	bool prints_samples; /* to stderr: thread, time, code, function, and whether it is withheld
	                      */
	struct costs costs;
	uint64_t now_ns;
	uint64_t tick_ns;
};

static struct replay *replay_of(struct control *control)
{
	return CONTAINER_OF(control, struct replay, control);
}

static double set_rate(struct control *control, double rate_hz, bool stacks)
{
	replay_of(control)->stacks = stacks;
	return replay_of(control)->rate_hz = fmin(rate_hz, SURVEY_RATE_HZ);
}

static struct marker *find_marker(struct replay *replay, uint64_t id)
{
	FOREACH(marker, replay->markers, replay->n_markers)
		if (marker->request.id == id)
			return marker;
	return NULL;
}

static int marker_set(struct control *control, const struct marker_request *request)
{
	struct replay *replay = replay_of(control);
	const struct level *level = levels_find(&replay->levels, request->tid, request->address);
	struct marker marker = { *request, level, .hits_left = request->hits };
	uint64_t taken = 0;

	FOREACH(other, replay->markers, replay->n_markers)
		taken += other->request.tid == request->tid;
	if (taken >= replay->registers || replay->n_markers == MARKERS_MAX)
		return -ENOSPC;

	if (level && level->n_rounds > 0) {
		marker.round = rng_below(&replay->rng, level->n_rounds);
		marker.next_ns = 1 + rng_below(&replay->rng, level->rounds[marker.round].cpu_ns);
	}
	replay->markers[replay->n_markers++] = marker;
	return 0;
}

static int marker_extend(struct control *control, uint64_t id, uint32_t hits, uint64_t *ret_time_ns)
{
	struct marker *marker = find_marker(replay_of(control), id);

	*ret_time_ns = replay_of(control)->now_ns;
	if (!marker)
		return -ESRCH;
	marker->hits_left += hits;
	if (marker->hits_left > hits)
		return 0;
	marker->next_ns = MAX(marker->next_ns, MIN(marker->until_ns, *ret_time_ns));
	return 1;
}

static void marker_wake(struct control *control, uint64_t id, bool wake)
{
	struct marker *marker = find_marker(replay_of(control), id);

	if (marker)
		marker->wake = wake;
}

static void marker_clear(struct control *control, uint64_t id)
{
	struct replay *replay = replay_of(control);
	struct marker *marker = find_marker(replay, id);

	if (marker)
		*marker = replay->markers[--replay->n_markers];
}

static int advise(struct control *control, const struct advice_request *request,
                  const struct fetch *fetch)
{
	return -EOPNOTSUPP;
}

static void hit(struct replay *replay, struct marker *marker, uint64_t time_ns, uint64_t sp)
{
	const struct marker_request *request = &marker->request;

	marker->hits_left--;
	marker->hit_ns = time_ns;
	if (marker->wake)
		replay->tick_ns = MIN(replay->tick_ns, time_ns + WAKE_NS);
	engine_record(replay->engine,
	              &(struct record){ RECORD_MARK, time_ns, request->pid, request->tid,
	                                .mark = { .marker = request->id, .sp = sp } });
}

/* Gives the ticks and the made-up hits that come before a time. */
static void advance(struct replay *replay, uint64_t time_ns)
{
	for (;;) {
		uint64_t first_ns = MIN(time_ns, replay->tick_ns);
		struct marker *first = NULL;

		FOREACH(marker, replay->markers, replay->n_markers)
			if (marker->hits_left > 0 &&
			    marker->next_ns < MIN(marker->until_ns, first_ns)) {
				first = marker;
				first_ns = marker->next_ns;
			}
		replay->now_ns = MAX(replay->now_ns, first_ns);

		if (first) {
			uint64_t sp = first->level->rounds[first->round].sp;

			first->round = (first->round + 1) % first->level->n_rounds;
			first->next_ns += first->level->rounds[first->round].cpu_ns;
			hit(replay, first, first_ns, sp);
		} else if (replay->tick_ns < time_ns) {
			replay->costs.own_cpu_ns += TICK_NS;
			replay->tick_ns =
				engine_tick(replay->engine, replay->now_ns, &replay->costs);
			replay->tick_ns = MAX(replay->tick_ns, replay->now_ns + WAKE_NS);
		} else {
			return;
		}
	}
}

static bool is_within(struct image *image, const struct stack *stack, const struct level *level)
{
	struct code_loop loops[LEVELS_DEPTH_MAX];

	for (size_t i = 0; i < stack->depth; i++) {
		bool is_its = stack->frames[i].function->code == level->loop.function->code;
		size_t n_loops = is_its ? levels_at(image, stack, i, loops) : 0;

		FOREACH(loop, loops, n_loops)
			if (loop->marker == level->loop.marker)
				return true;
	}
	return false;
}

/* A level of long rounds has missed hardly one before the survey first counts it. */
static bool needs_making_up(struct replay *replay, const struct level *level)
{
	if (!level || level->n_rounds == 0)
		return false;
	if (replay->now_ns <= level->first_ns && level->total_ns > NS_PER_MS * level->n_rounds)
		return false;
	return level->hot || !levels_is_counted(replay->tape, level->tid, level->loop.marker);
}

static void make_up_hits(struct replay *replay, const struct tape_entry *entry)
{
	struct image **image = map_find(&replay->images, entry->pid);
	uint64_t time_ns = replay->now_ns;

	FOREACH(marker, replay->markers, replay->n_markers) {
		if (!image || marker->request.tid != entry->sample.tid || marker->hits_left == 0 ||
		    !needs_making_up(replay, marker->level) ||
		    !is_within(*image, &entry->stack, marker->level))
			continue;
		marker->next_ns =
			MAX(marker->next_ns + less_by(time_ns, marker->until_ns), time_ns);
		marker->until_ns = time_ns + entry->sample.weight_ns;
	}
}

/* Periods vary a little, or they would keep step with a multiple of the survey's. */
static void play_sample(struct replay *replay, struct tape_entry *entry)
{
	struct thread *thread = map_ensure(&replay->threads, entry->sample.tid);
	bool with_stack = replay->stacks && entry->stack.depth > 0;
	struct sample *sample = &entry->sample;
	double period_ns = NS_PER_S / replay->rate_hz;
	bool withheld;

	if (sample->asleep) {
		replay->costs.own_cpu_ns += with_stack ? UNWIND_NS : 0;
		if (with_stack)
			engine_sample(replay->engine, entry->pid, sample, &entry->stack);
		return;
	}

	make_up_hits(replay, entry);
	if (!thread)
		errx(EXIT_FAILURE, "out of memory");
	thread->unsampled_ns += sample->weight_ns;
	withheld = (double)thread->unsampled_ns <
	           period_ns - rng_uniform(&replay->rng) * sample->weight_ns;
	if (replay->prints_samples)
		fprintf(stderr, "%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %d\n", sample->tid,
		        sample->time_ns, sample->code, sample->function->code, withheld);
	if (withheld)
		return;

	sample->weight_ns = thread->unsampled_ns;
	thread->unsampled_ns = 0;
	replay->costs.own_cpu_ns += RESOLVE_NS + (with_stack ? UNWIND_NS : 0);
	engine_record(replay->engine, &(struct record){ RECORD_SAMPLE, entry->time_ns, entry->pid,
	                                                .tid = sample->tid });
	engine_sample(replay->engine, entry->pid, sample, with_stack ? &entry->stack : NULL);
}

static void play_record(struct replay *replay, const struct tape_entry *entry)
{
	const struct record *record = &entry->record;

	if (record->type != RECORD_MARK) {
		if (record->type != RECORD_SAMPLE)
			engine_record(replay->engine, record);
		return;
	}
	FOREACH(marker, replay->markers, replay->n_markers)
		if (marker->request.address == entry->address &&
		    marker->request.tid == record->tid && marker->hits_left > 0 && marker->level &&
		    !marker->level->hot) {
			hit(replay, marker, record->time_ns, record->mark.sp);
			return;
		}
}

/* An image has no room for a context of ours. */
static struct {
	struct replay *replay;
	typeof(((struct image *)NULL)->progress) recorded;
} counters;

/* The survey's latest reading, carried on by the hits since. */
static bool read_progress(struct image *image, pid_t tid, const struct code_loop *loop,
                          struct progress *ret)
{
	struct replay *replay = counters.replay;
	const struct level *level = levels_find(&replay->levels, tid, loop->marker);
	uint64_t until_ns = replay->now_ns;
	size_t n_before;
	bool of_a_hit;

	if (!level || level->hot || !counters.recorded(image, tid, loop, ret))
		return false;
	n_before = level_hits_until(level, ret->time_ns ?: tape_time_ns(replay->tape));
	if (n_before < level->n_hits &&
	    level->hits_ns[n_before] + 4 * SURVEY_REVIEW_NS < replay->now_ns)
		return false;

	of_a_hit = n_before > 0 && level->hits_ns[n_before - 1] == ret->time_ns;
	FOREACH(marker, replay->markers, replay->n_markers)
		if (of_a_hit && marker->level == level)
			until_ns = marker->hit_ns;
	ret->rounds += level_hits_until(level, until_ns) - n_before;
	ret->time_ns = of_a_hit ? until_ns : 0;
	return until_ns > 0;
}

static void play_process(struct replay *replay, const struct tape_call *call)
{
	struct image **image = map_ensure(&replay->images, call->entry.pid);

	if (!image)
		errx(EXIT_FAILURE, "out of memory");
	*image = call->image;
	if (call->image) {
		counters.replay = replay;
		counters.recorded = call->image->progress;
		call->image->progress = read_progress;
	}
	engine_process(replay->engine, call->entry.time_ns, call->entry.pid, &call->process,
	               call->image);
	if (!call->image)
		map_remove(&replay->images, call->entry.pid);
}

static void print_event(void *line, struct event *event)
{
	struct buffer *buffer = line;

	buffer->size = 0;
	if (event_write(event, buffer) < 0 || fwrite(buffer->data, buffer->size, 1, stdout) != 1)
		err(EXIT_FAILURE, "cannot print an event");
}

static void play(struct replay *replay)
{
	struct engine_config config = tape_info(replay->tape)->config;
	CLEANUP(buffer_done) struct buffer line = { 0 };
	struct tape_call call;

	config.control = &replay->control;
	config.sink = (struct event_sink){ print_event, &line };
	replay->now_ns = replay->tick_ns = config.time_ns;
	if (engine_new(&config, &replay->engine) < 0)
		errx(EXIT_FAILURE, "out of memory");

	while (tape_next(replay->tape, &call) > 0) {
		if (call.entry.kind != TAPE_TICK)
			advance(replay, call.entry.time_ns);
		if (call.entry.kind == TAPE_PROCESS)
			play_process(replay, &call);
		else if (call.entry.kind == TAPE_SAMPLE)
			play_sample(replay, &call.entry);
		else if (call.entry.kind == TAPE_RECORD)
			play_record(replay, &call.entry);
	}
	engine_tick(replay->engine, replay->now_ns, &replay->costs);
	engine_finish(replay->engine, replay->now_ns, tape_info(replay->tape)->reason);
	engine_free(replay->engine);
}

static void print_levels(const struct map *levels)
{
	puts("SAMPLES     TID               CODE   ROUNDS  ROUND_US COUNTED FUNCTION");
	MAP_FOREACH(struct level, level, levels)
		printf("%7" PRIu64 " %7d %#18" PRIx64 " %8zu %9.1f %-7s %s+%#" PRIx64 "\n",
		       level->samples, level->tid, level->loop.code, level->n_rounds,
		       (double)level->total_ns / 1e3 / (double)MAX(level->n_rounds, 1),
		       level->hot        ? "bursts"
		       : level->first_ns ? "yes"
		                         : "no",
		       level->loop.function->name, level->loop.head - level->loop.function->start);
}

static void read_file(const char *path, struct buffer *bytes)
{
	CLEANUP(fclosep) FILE *file = fopen(path, "re");

	while (file && !feof(file) && !ferror(file) && buffer_grow(bytes, MIB))
		bytes->size += fread(bytes->data + bytes->size, 1, MIB, file);
	if (!file || !feof(file))
		err(EXIT_FAILURE, "cannot read %s", path);
}

static struct tape *open_tape(const struct buffer *bytes)
{
	struct error error;
	struct tape *tape;

	if (tape_open(bytes->data, bytes->size, &tape, &error) < 0)
		errx(EXIT_FAILURE, "%s", error.message);
	if (tape_info(tape)->corrupt || tape_info(tape)->truncated)
		errx(EXIT_FAILURE, "the recording is %s", tape_info(tape)->reason);
	return tape;
}

_Noreturn static void usage(void)
{
	errx(2, "usage: replay [--seed N] [--registers N] [--levels | --hits] RECORDING");
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "registers", required_argument, NULL, 'r' },
		{ "levels", no_argument, NULL, 'l' },
		{ "hits", no_argument, NULL, 'h' },
		{ "samples", no_argument, NULL, 'S' },
		{ 0 },
	};
	static struct replay replay = {
		.control = {
			.set_rate = set_rate,
			.marker_set = marker_set,
			.marker_extend = marker_extend,
			.marker_wake = marker_wake,
			.marker_clear = marker_clear,
			.advise = advise,
		},
		.images = { .value_size = sizeof(struct image *) },
		.threads = { .value_size = sizeof(struct thread) },
		.registers = 4,
		.rate_hz = SURVEY_RATE_HZ,
		.costs = { .sample_ns = SAMPLE_NS, .stack_sample_ns = STACK_SAMPLE_NS, .hit_ns = HIT_NS },
	};
	CLEANUP(buffer_done) struct buffer bytes = { 0 };
	CLEANUP(tape_freep) struct tape *first = NULL, *second = NULL;
	int mode = 0;

	for (int c; (c = getopt_long(argc, argv, "", options, NULL)) != -1;)
		if (c == 'l' || c == 'h')
			mode = c;
		else if (c == 'S')
			replay.prints_samples = true;
		else if (c == '?' ||
		         parse_count(optarg, c == 's' ? &replay.rng.state : &replay.registers) < 0)
			usage();
	if (argc - optind != 1)
		usage();

	read_file(argv[optind], &bytes);
	first = open_tape(&bytes);
	levels_read(&replay.levels, first, mode == 'h' ? stdout : NULL);
	if (mode == 'l')
		print_levels(&replay.levels);
	if (mode == 0) {
		replay.tape = second = open_tape(&bytes);
		play(&replay);
	}
	levels_done(&replay.levels);
	return EXIT_SUCCESS;
}
