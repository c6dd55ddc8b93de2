/* SPDX-License-Identifier: MIT */
#include "levels.h"
#include "util/array.h"
#include "util/clock.h"
#include <err.h>
#include <inttypes.h>

/* A hot level has rounds this short, and no more hits in a row than a trial or its end allows. */
#define HOT_ROUND_NS (100 * NS_PER_US)
#define HOT_IN_A_ROW 2000

static void *checked(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

struct level *levels_find(const struct map *levels, pid_t tid, uint64_t address)
{
	return map_find(levels, hash_pair(tid, address));
}

size_t level_hits_until(const struct level *level, uint64_t time_ns)
{
	size_t low = 0, high = level->n_hits;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (level->hits_ns[middle] <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool levels_is_counted(struct tape *tape, pid_t tid, uint64_t address)
{
	struct marker_request marker = { .tid = tid, .address = address };
	struct question question = question_of_marker(QUESTION_MARKER, &marker);
	struct answer answer = { .result = -1 };

	tape_ask(tape, &question, &answer);
	return answer.result == 0;
}

size_t levels_at(struct image *image, const struct stack *stack, size_t frame,
                 struct code_loop ret[LEVELS_DEPTH_MAX])
{
	return image->loops_at(image, stack->frames[frame].function,
	                       stack->frames[frame].ip - (frame > 0), ret, LEVELS_DEPTH_MAX);
}

static void take_sample(struct map *levels, struct tape *tape, struct image *image,
                        const struct tape_entry *entry)
{
	const struct sample *sample = &entry->sample;
	struct code_loop loops[LEVELS_DEPTH_MAX];

	for (size_t i = 0; i < entry->stack.depth; i++) {
		size_t n_loops = levels_at(image, &entry->stack, i, loops);

		FOREACH(loop, loops, n_loops) {
			struct level *level =
				checked(map_ensure(levels, hash_pair(sample->tid, loop->marker)));

			if (level->last_sample == sample->time_ns)
				continue;
			level->loop = *loop;
			level->tid = sample->tid;
			level->last_sample = sample->time_ns;
			level->samples++;
			level->hit.cpu_ns += sample->weight_ns;
			if (!level->first_ns && levels_is_counted(tape, sample->tid, loop->marker))
				level->first_ns = sample->time_ns;
		}
	}
}

/* Between two hits the thread may have left the level, or its core. The samples bound the rest. */
static void take_hit(struct level *level, const struct record *hit)
{
	bool follows = level->hit.marker == hit->mark.marker;
	uint64_t cpu_ns = less_by(hit->time_ns, level->hit.time_ns);

	if (cpu_ns > level->hit.cpu_ns + NS_PER_MS)
		cpu_ns = level->hit.cpu_ns
		                 ?: level->n_rounds ? level->total_ns / level->n_rounds
		                                    : NS_PER_MS / 2;
	if (follows) {
		if (ARRAY_RESERVE(level->rounds, level->capacity, level->n_rounds + 1) < 0)
			checked(NULL);
		level->rounds[level->n_rounds++] =
			(struct round){ MAX(cpu_ns, NS_PER_US), hit->mark.sp };
		level->total_ns += cpu_ns;
	}
	if (ARRAY_RESERVE(level->hits_ns, level->hits_capacity, level->n_hits + 1) < 0)
		checked(NULL);
	level->hits_ns[level->n_hits++] = hit->time_ns;
	level->first_ns = level->first_ns ?: hit->time_ns;
	level->hit.run = follows ? level->hit.run + 1 : 1;
	level->hit.in_a_row = MAX(level->hit.in_a_row, level->hit.run);
	level->hit.marker = hit->mark.marker;
	level->hit.time_ns = hit->time_ns;
	level->hit.cpu_ns = 0;
}

void levels_read(struct map *levels, struct tape *tape, FILE *hits)
{
	CLEANUP(map_done) struct map images = MAP_OF(struct image *);
	struct tape_call call;

	*levels = MAP_OF(struct level);
	while (tape_next(tape, &call) > 0) {
		const struct tape_entry *entry = &call.entry;
		struct image **image = checked(map_ensure(&images, entry->pid));
		struct level *level;

		if (entry->kind == TAPE_PROCESS)
			*image = call.image;
		if (entry->kind == TAPE_SAMPLE && *image)
			take_sample(levels, tape, *image, entry);
		if (entry->kind != TAPE_RECORD || entry->record.type != RECORD_MARK ||
		    !(level = levels_find(levels, entry->record.tid, entry->address)))
			continue;
		take_hit(level, &entry->record);
		if (hits)
			fprintf(hits, "0x%" PRIx64 " %d %" PRIu64 " %" PRIu64 "\n",
			        level->loop.code, level->tid, entry->record.mark.sp,
			        entry->time_ns);
	}
	MAP_FOREACH(struct level, level, levels)
		level->hot = level->total_ns < HOT_ROUND_NS * level->n_rounds &&
		             level->hit.in_a_row < HOT_IN_A_ROW;
}

void levels_done(struct map *levels)
{
	MAP_FOREACH(struct level, level, levels) {
		free(level->rounds);
		free(level->hits_ns);
	}
	map_done(levels);
}
