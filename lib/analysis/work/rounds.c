/* SPDX-License-Identifier: MIT */

/*
 * Each entry into a loop tells how many rounds will follow. A loop that is entered a few times in a
 * step is counted by adding those up. For one that is entered too often, a few bursts give the mean
 * of an entry, and the share of the rounds of the loop around it that make one.
 *
 * A burst that waits for its loop sees the first rows of an array, which are often the odd ones. So
 * bursts count for far more if they began within the loop, at a row that chance chose.
 *
 * Only the leading thread is counted. The others are taken to do as much in the same time.
 */

#include "analysis/work/rounds.h"
#include "util/map.h"
#include <math.h>

#define SPOTS_MAX 4096
#define LOOPS_MAX 96
#define LOOPS_TOLD 24
#define NEST_MAX 12

#define SAMPLES_READY 30
#define HOT_SHARE 0.015
#define HOT_SAMPLES 3

/* A loop within another may well be entered too often, which few hits are enough to show. */
#define HITS_FIRST 32
#define HITS_FACTOR 8

/* In a pass: the bursts for a loop that takes all the time, and those that are enough for any. */
#define BURSTS_MAX 12
#define BURSTS_WITHIN 4
#define WAITED_WEIGHT 0.02

/* A loop that only some steps have is counted over a cycle, or over so many steps. */
#define IRREGULAR_STEPS_MIN 48

/* No core is faster. A count that says so is wrong. */
#define INSTRUCTIONS_PER_NS_MAX 50

/* CPU time, of all threads and of the leading one. */
struct heat {
	double ns;
	double leader_ns;
	uint64_t samples;
};

struct loop {
	struct code_loop code;
	struct loop *parent;
	struct heat own;
	struct heat whole; /* with the loops within it */
	uint64_t phase;
	double phase_ns; /* of the hottest instruction, which gives it that */

	enum {
		UNASKED,
		UNCOUNTABLE,
		BY_STEP,
		BY_BURST
	} method;
	struct loop_gauge gauge;
	unsigned passes; /* that it has had */
	uint32_t hits;

	size_t entry;                     /* the next to be counted by step */
	double entered[LOOP_ENTRIES_MAX]; /* rounds in a step by way of each, or NaN */
	double entries[LOOP_ENTRIES_MAX]; /* and how often each is taken */

	unsigned n_bursts; /* in this pass */
	unsigned n_within;
	double burst_rounds; /* these four are weighted */
	double burst_hits;
	double gaps;       /* between two hits in one run of the loop around it */
	double gap_rounds; /* of that loop */
};

/* An instruction that has been sampled. */
struct spot {
	const struct function *function;
	struct heat heat;
	uint64_t phase;
	bool placed;
	struct loop *loop;
};

struct rounds {
	struct image *image;
	struct map spots; /* by address */
	struct heat heat;
	uint64_t surveyed_samples;
	uint64_t n_steps;

	struct loop *loops[LOOPS_MAX]; /* the hottest first */
	size_t n_loops;
	struct loop *current;
	unsigned pass;
};

struct rounds *rounds_new(struct image *image)
{
	struct rounds *rounds = malloc(sizeof(*rounds));

	if (rounds)
		*rounds = (struct rounds){ .image = image, .spots = MAP_OF(struct spot) };
	return rounds;
}

void rounds_free(struct rounds *rounds)
{
	if (!rounds)
		return;

	FOREACH(loop, rounds->loops, rounds->n_loops)
		free(*loop);
	map_done(&rounds->spots);
	free(rounds);
}

static void heat_add(struct heat *heat, struct heat more)
{
	heat->ns += more.ns;
	heat->leader_ns += more.leader_ns;
	heat->samples += more.samples;
}

void rounds_step(struct rounds *rounds, const struct step *step)
{
	rounds->n_steps += step->count;
	FOREACH(sample, step->samples, step->n_samples) {
		struct heat heat = { sample->weight_ns,
			             sample->tid == step->leader ? sample->weight_ns : 0,
			             sample->weight_ns > 0 };
		struct spot *spot;

		heat_add(&rounds->heat, heat);
		if (sample->kernel || sample->interpreting || sample->function->system ||
		    sample->function->start == 0)
			continue;

		spot = rounds->spots.count < SPOTS_MAX ? map_ensure(&rounds->spots, sample->ip)
		                                       : map_find(&rounds->spots, sample->ip);
		if (!spot)
			continue;
		spot->function = spot->function ?: sample->function;
		spot->phase = sample->phase ?: spot->phase;
		heat_add(&spot->heat, heat);
	}
}

bool rounds_are_ready(const struct rounds *rounds)
{
	return rounds->heat.samples >= SAMPLES_READY;
}

static bool is_hot(const struct rounds *rounds, struct heat heat)
{
	return heat.ns >= HOT_SHARE * rounds->heat.ns && heat.samples >= HOT_SAMPLES;
}

static struct loop *ensure_loop(struct rounds *rounds, const struct code_loop *code,
                                struct loop *parent)
{
	struct loop *loop;

	FOREACH(known, rounds->loops, rounds->n_loops)
		if ((*known)->code.head == code->head)
			return *known;

	loop = rounds->n_loops < LOOPS_MAX ? malloc(sizeof(*loop)) : NULL;
	if (!loop)
		return NULL;

	*loop = (struct loop){ .code = *code,
		               .parent = parent,
		               .hits = parent ? HITS_FIRST : HITS_FACTOR * HITS_FIRST };
	FOREACH(entered, loop->entered, LOOP_ENTRIES_MAX)
		*entered = NAN;
	return rounds->loops[rounds->n_loops++] = loop;
}

static void place(struct rounds *rounds, struct spot *spot)
{
	struct code_loop nest[NEST_MAX];
	size_t n = rounds->image->loops_at(rounds->image, spot->function, map_key(spot), nest,
	                                   NEST_MAX);

	spot->placed = true;
	FOREACH(code, nest, n)
		if (!(spot->loop = ensure_loop(rounds, code, spot->loop)))
			return;
}

static int compare_heat(const void *a, const void *b)
{
	const struct loop *x = *(struct loop *const *)a, *y = *(struct loop *const *)b;

	return COMPARE(y->own.ns, x->own.ns) ?: COMPARE(x->code.head, y->code.head);
}

/* Only the code of hot functions is read. */
static void survey(struct rounds *rounds)
{
	CLEANUP(map_done) struct map functions = MAP_OF(struct heat);

	rounds->surveyed_samples = rounds->heat.samples;
	FOREACH(loop, rounds->loops, rounds->n_loops) {
		(*loop)->own = (*loop)->whole = (struct heat){ 0 };
		(*loop)->phase_ns = 0;
	}
	MAP_FOREACH(struct spot, spot, &rounds->spots) {
		struct heat *heat = map_ensure(&functions, spot->function->start);

		if (heat)
			heat_add(heat, spot->heat);
	}

	MAP_FOREACH(struct spot, spot, &rounds->spots) {
		const struct heat *heat = map_find(&functions, spot->function->start);

		if (!spot->placed && heat && is_hot(rounds, *heat))
			place(rounds, spot);
		if (!spot->loop)
			continue;

		heat_add(&spot->loop->own, spot->heat);
		for (struct loop *loop = spot->loop; loop; loop = loop->parent) {
			heat_add(&loop->whole, spot->heat);
			if (spot->heat.ns > loop->phase_ns) {
				loop->phase = spot->phase;
				loop->phase_ns = spot->heat.ns;
			}
		}
	}
	qsort(rounds->loops, rounds->n_loops, sizeof(struct loop *), compare_heat);
}

static bool is_countable(struct rounds *rounds, struct loop *loop)
{
	if (loop && loop->method == UNASKED)
		loop->method =
			rounds->image->gauge_loop(rounds->image, &loop->code, &loop->gauge) &&
					loop->gauge.n_entries > 0
				? BY_STEP
				: UNCOUNTABLE;
	return loop && loop->method != UNCOUNTABLE;
}

/* The loop that is to be counted next for the sake of a hot one, or NULL. */
static struct loop *next_for(struct rounds *rounds, struct loop *loop)
{
	if (!is_countable(rounds, loop))
		return NULL;
	return (loop->method == BY_BURST ? next_for(rounds, loop->parent) : NULL)
	               ?: loop->passes <= rounds->pass ? loop
	                                               : NULL;
}

bool rounds_next(struct rounds *rounds, unsigned pass, struct errand *ret)
{
	struct loop *next = NULL;

	if (rounds->heat.samples > rounds->surveyed_samples + rounds->surveyed_samples / 4)
		survey(rounds);

	rounds->pass = pass;
	FOREACH(loop, rounds->loops, rounds->n_loops)
		if (!next && is_hot(rounds, (*loop)->own) && (*loop)->own.leader_ns > 0)
			next = next_for(rounds,
			                is_countable(rounds, *loop) ? *loop : (*loop)->parent);
	if (!next)
		return false;

	rounds->current = next;
	*ret = (struct errand){
		.address = next->gauge.entries[next->entry],
		.stack_bytes = next->gauge.stack_bytes,
		.hits = next->method == BY_BURST ? HITS_FIRST : next->hits,
		.is_hit = next->gauge.n_entries == 1,
		.burst = next->method == BY_BURST,
	};
	return true;
}

static void end_pass(const struct rounds *rounds, struct loop *loop)
{
	loop->passes = rounds->pass + 1;
	loop->entry = loop->n_bursts = loop->n_within = 0;
}

static void take_burst(struct rounds *rounds, struct loop *loop, const struct stint *stint)
{
	bool within = stint_began_within(stint);
	double weight = within ? 1 : WAITED_WEIGHT;

	FOREACH(hit, stint->hits, stint->n_hits) {
		uint64_t left = hit->reading.outer_left;
		uint64_t gap = hit > stint->hits ? less_by(hit[-1].reading.outer_left, left) : 0;

		/* Without that, nothing tells how many of the outer rounds pass it by. */
		if (left == 0)
			loop->method = UNCOUNTABLE;
		loop->burst_rounds += weight * (double)hit->reading.amount;
		loop->burst_hits += weight;
		loop->gaps += weight * (gap > 0);
		loop->gap_rounds += weight * (double)gap;
	}
	loop->n_within += within;
	if (++loop->n_bursts > BURSTS_MAX * loop->whole.ns / rounds->heat.ns ||
	    loop->n_within == BURSTS_WITHIN)
		end_pass(rounds, loop);
}

static bool allow_more_hits(struct loop *loop)
{
	uint32_t before = loop->hits;

	loop->hits = MIN(HITS_FACTOR * before, gauge_hits_max(loop->gauge.stack_bytes));
	return loop->hits > before;
}

static void take_steps(struct rounds *rounds, struct loop *loop, const struct stint *stint)
{
	struct stint_span span = stint_span(stint);
	bool always = !stint->inexact && span.n_steps > 0;
	double sum = 0, entries = 0;

	FOREACH(step, stint->steps, span.n_steps)
		always &= step->n_hits > 0;
	FOREACH(hit, span.hits, span.n_hits) {
		sum += (double)hit->reading.amount;
		entries += hit->reading.amount > 0;
	}
	if (span.cycle > 0 || always || span.count >= IRREGULAR_STEPS_MIN) {
		loop->entered[loop->entry] = sum / span.count;
		loop->entries[loop->entry] = entries / span.count;
	} else if (stint_ran_out(stint) && allow_more_hits(loop)) {
		return;
	}
	if (++loop->entry == loop->gauge.n_entries)
		end_pass(rounds, loop);
}

void rounds_take(struct rounds *rounds, const struct stint *stint)
{
	struct loop *loop = rounds->current;

	FOREACH(hit, stint->hits, stint->n_hits)
		if (!hit->reading.known)
			loop->method = UNCOUNTABLE;
	if (loop->method == UNCOUNTABLE)
		return;

	if (loop->method == BY_STEP && stint_ran_out(stint) && stint->n_steps == 0) {
		if (loop->gauge.n_entries == 1 && is_countable(rounds, loop->parent))
			loop->method = BY_BURST;
		else if (!allow_more_hits(loop))
			loop->method = UNCOUNTABLE;
	} else if (loop->method == BY_STEP) {
		take_steps(rounds, loop, stint);
	}
	if (loop->method == BY_BURST)
		take_burst(rounds, loop, stint);
}

/* Of a loop that is counted by bursts: its entries for each round of its parent. */
static double entered_share(const struct loop *loop)
{
	return loop->gaps > 0 ? loop->gaps / loop->gap_rounds : 1;
}

/* By the leading thread, or NaN. */
static double rounds_of(const struct loop *loop)
{
	double sum = 0;

	if (loop->method == BY_BURST)
		return loop->burst_rounds / loop->burst_hits * entered_share(loop) *
		       rounds_of(loop->parent);

	FOREACH(entered, loop->entered, loop->method == BY_STEP ? loop->gauge.n_entries : 0)
		sum += *entered;
	return sum > 0 ? sum : NAN;
}

static double entries_of(const struct loop *loop)
{
	double sum = 0;

	FOREACH(entries, loop->entries, loop->gauge.n_entries)
		sum += *entries;
	return loop->method == BY_BURST ? entered_share(loop) * rounds_of(loop->parent) : sum;
}

static void describe(const struct rounds *rounds, const struct loop *loop,
                     struct event_work_loop *ret, struct event_work_counts *counts)
{
	const struct event_work_counts *round = &loop->gauge.round;
	double n = rounds_of(loop) * loop->whole.ns / loop->whole.leader_ns;

	if (!(n * round->instructions * (double)rounds->n_steps <=
	      INSTRUCTIONS_PER_NS_MAX * loop->whole.ns))
		n = NAN;

	*counts = (struct event_work_counts){ n * round->instructions, n * round->flops,
		                              n * round->bytes, n * round->streamed_bytes,
		                              n * round->branches };
	*ret = (struct event_work_loop){
		.code = loop->code.code,
		.function = loop->code.function->name,
		.phase = loop->phase,
		.share = loop->own.ns / rounds->heat.ns,
		.rounds = n,
		.entries = isnan(n) ? NAN : entries_of(loop),
		.estimated = !isnan(n) &&
		             (loop->method == BY_BURST || loop->whole.ns > loop->whole.leader_ns),
		.counts = isnan(n) ? NULL : counts,
	};
}

void rounds_emit(struct rounds *rounds, struct event_work work, const struct event_sink *sink)
{
	struct event_work_loop loops[LOOPS_TOLD];
	struct event_work_counts counts[LOOPS_TOLD];
	char *files[LOOPS_TOLD] = { 0 };
	struct event event = { .type = EVENT_WORK, .work = work };
	size_t n = 0;

	if (rounds->surveyed_samples == 0)
		return;

	survey(rounds);
	FOREACH(entry, rounds->loops, rounds->n_loops) {
		const struct code_loop *code = &(*entry)->code;
		struct source_line line;

		if (n == LOOPS_TOLD || (!is_hot(rounds, (*entry)->own) && isnan(rounds_of(*entry))))
			continue;

		describe(rounds, *entry, &loops[n], &counts[n]);
		if (rounds->image->locate(rounds->image, code->function, code->head, &line)) {
			loops[n].file = files[n] = strdup(line.file);
			loops[n].line = line.line;
		}
		n++;
	}

	event.work.samples = rounds->heat.samples;
	event.work.loops = loops;
	event.work.n_loops = n;
	event_emit(sink, &event);
	FOREACH(file, files, n)
		free(*file);
}
