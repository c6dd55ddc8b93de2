/* SPDX-License-Identifier: MIT */

/*
 * A hit only leaves its registers here. A reading takes the loop's counter from those of the last
 * hit, or from memory by way of them. The frames of the callers do not change while the loop runs,
 * so unwinding from there gives their registers too, and with them the counters of the loops
 * around.
 */

#include "target/counts.h"
#include "target/loops.h"
#include "target/python/python.h"
#include "target/track.h"
#include "target/unwind.h"
#include "util/hash.h"

/* A thread has four debug registers, and few threads of a process lead a loop. */
#define TALLIES_MAX 64

/* Each takes a kilobyte. A full table starts afresh. */
#define INDUCTION_SITES_MAX 384

/* Of one marker in one thread. */
struct tally {
	uint64_t hits;
	uint64_t time_ns; /* of the last hit, as are the registers */
	uint64_t registers[RECORD_REGISTERS];
	struct count *count; /* NULL until it is asked for */
};

struct count {
	uint64_t code; /* the loop's */
	uint64_t hits; /* at the last reading */
	bool answered;
	struct progress answer;
	size_t n_candidates;
	struct candidate {
		struct induction induction;
		struct track track;
	} candidates[];
};

struct frame_reader {
	struct term_reader reader;
	struct space *space;
};

void counts_done(struct space *space)
{
	MAP_FOREACH(struct tally, tally, &space->tallies)
		free(tally->count);
	map_done(&space->tallies);
}

/* Nothing says when a marker is cleared. Those that were never asked about go first. */
static void drop_stalest(struct space *space)
{
	struct tally *stalest = map_next(&space->tallies, NULL);

	MAP_FOREACH(struct tally, tally, &space->tallies)
		if (!tally->count != !stalest->count ? !tally->count
		                                     : tally->time_ns < stalest->time_ns)
			stalest = tally;
	free(stalest->count);
	map_remove(&space->tallies, map_key(stalest));
}

void counts_note_hit(struct space *space, const struct record *record)
{
	uint64_t key = hash_pair(record->tid, record->mark.ip);
	struct tally *tally;

	if (!record->mark.registers)
		return;

	space->tallies.value_size = sizeof(*tally);
	if (space->tallies.count == TALLIES_MAX && !map_find(&space->tallies, key))
		drop_stalest(space);
	tally = map_ensure(&space->tallies, key);
	if (!tally)
		return;

	tally->hits++;
	tally->time_ns = record->time_ns;
	memcpy(tally->registers, record->mark.registers, sizeof(tally->registers));
}

/* The result lasts until the next call. */
static const struct inductions *
find_inductions(struct space *space, const struct function *function, uint64_t address, bool guess)
{
	static const struct inductions none;
	struct map *known = &space->catalog->inductions;
	uint64_t offset = address - function->start,
		 key = hash_pair(function->code + offset, guess);
	struct inductions *inductions = map_find(known, key);
	const struct forest *forest;
	struct module *module;

	if (inductions)
		return inductions;

	/* An interpreter's frame stands for its program's loops, not for its own. */
	if (function->start == 0 || python_answers_for(space, function))
		return &none;

	forest = space_forest(space, function);
	module = space_place(space, address, false).module;
	if (known->count == INDUCTION_SITES_MAX)
		map_clear(known);
	inductions = forest && module ? map_ensure(known, key) : NULL;
	if (!inductions)
		return &none;

	inductions_find(module_code(module, function), forest, offset, guess, inductions);
	return inductions;
}

static bool read_memory(struct term_reader *reader, uint64_t address, void *buffer, size_t size)
{
	struct space *space = CONTAINER_OF(reader, struct frame_reader, reader)->space;

	return space_read(space, address, buffer, size) == (ssize_t)size;
}

static bool read_level(struct space *space, const struct function *function,
                       const uint64_t *registers, const struct induction *induction, bool running,
                       struct level *ret)
{
	struct frame_reader frame = { .reader.read = read_memory, .space = space };

	memcpy(frame.reader.bases, registers, RECORD_REGISTERS * sizeof(*registers));
	frame.reader.bases[TERM_FUNCTION] = function->start;
	ret->is_limit = induction->is_limit;
	return induction_read(induction, &frame.reader, running, &ret->reading);
}

/* Adds the counted loops of one frame from a level outwards, each by its first bound. */
static void add_levels(struct space *space, const struct function *function,
                       const uint64_t *registers, const struct inductions *inductions,
                       unsigned level, struct nest *nest)
{
	FOREACH(induction, inductions->items, inductions->n) {
		if (induction->level < level || nest->n_levels == TRACK_LEVELS_MAX)
			continue;
		level = induction->level + 1;
		read_level(space, function, registers, induction, false,
		           &nest->levels[nest->n_levels++]);
	}
}

/* All but its first level. */
static void read_nest(struct space *space, const struct code_loop *loop, const struct tally *tally,
                      struct nest *ret)
{
	struct record_sample hit = { .ip = loop->marker, .registers = tally->registers };
	uint64_t registers[STACK_FRAMES_MAX][RECORD_REGISTERS];
	struct stack stack;

	*ret = (struct nest){ .hits = tally->hits, .time_ns = tally->time_ns, .n_levels = 1 };
	add_levels(space, loop->function, tally->registers,
	           find_inductions(space, loop->function, loop->marker, true), 1, ret);

	unwind_registers(space, &hit, &stack, registers);
	for (size_t i = 1; i < stack.depth; i++) {
		const struct frame *frame = &stack.frames[i];

		ret->callers = hash_pair(ret->callers, frame->ip);
		add_levels(space, frame->function, registers[i],
		           find_inductions(space, frame->function, frame->ip - 1, false), 0, ret);
	}
}

/* A marker that --marker set may lie in a loop, but its rounds are not that loop's. */
static bool is_loop(struct space *space, const struct code_loop *loop)
{
	struct code_loop loops[FOREST_DEPTH_MAX];
	size_t n = space->image.loops_at(&space->image, loop->function, loop->marker, loops,
	                                 ELEMENTSOF(loops));

	return n > 0 && loops[n - 1].marker == loop->marker;
}

static struct count *count_new(struct space *space, const struct code_loop *loop)
{
	size_t max = is_loop(space, loop) ? INDUCTIONS_MAX : 0, n = 0;
	const struct inductions *inductions =
		find_inductions(space, loop->function, loop->marker, true);
	struct count *count;

	while (n < MIN(max, inductions->n) && inductions->items[n].level == 0)
		n++;
	count = malloc(sizeof(*count) + n * sizeof(*count->candidates));
	if (!count)
		return NULL;

	*count = (struct count){ .code = loop->code, .n_candidates = n };
	for (size_t i = 0; i < n; i++) {
		const struct induction *induction = &inductions->items[i];

		count->candidates[i] = (struct candidate){
			.induction = *induction,
			.track = { .proven = induction->proven,
			           .late = induction->count.value.n_loads > 0 },
		};
	}
	return count;
}

/* Of several bounds, the nearest ends the loop. */
static bool says_more(const struct progress *a, const struct progress *b)
{
	if (a->rounds_per_entry == b->rounds_per_entry)
		return a->from_start && !b->from_start;
	return a->rounds_per_entry - 1 < b->rounds_per_entry - 1;
}

static void take_reading(struct space *space, const struct code_loop *loop,
                         const struct tally *tally)
{
	struct count *count = tally->count;
	struct progress progress;
	struct nest nest;

	count->hits = tally->hits;
	count->answered = false;
	read_nest(space, loop, tally, &nest);
	FOREACH(candidate, count->candidates, count->n_candidates) {
		if (!read_level(space, loop->function, tally->registers, &candidate->induction,
		                true, &nest.levels[0]) ||
		    !track_update(&candidate->track, &nest, &progress) ||
		    (count->answered && !says_more(&progress, &count->answer)))
			continue;

		count->answered = true;
		count->answer = progress;
	}
}

bool counts_read(struct space *space, pid_t tid, const struct code_loop *loop, struct progress *ret)
{
	struct tally *tally = map_find(&space->tallies, hash_pair(tid, loop->marker));

	if (!tally)
		return false;

	if (!tally->count || tally->count->code != loop->code) {
		free(tally->count);
		tally->count = count_new(space, loop);
	}
	if (!tally->count || tally->count->n_candidates == 0)
		return false;

	/* Without a new hit, nothing shows that memory still holds the counter. */
	if (tally->count->hits != tally->hits)
		take_reading(space, loop, tally);
	else if (tally->count->answer.time_ns == 0)
		return false;

	if (tally->count->answered)
		*ret = tally->count->answer;
	return tally->count->answered;
}
