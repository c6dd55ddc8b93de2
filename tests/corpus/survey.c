/* SPDX-License-Identifier: MIT */
/*
 * Stands in for the engine, and judges nothing: it asks every question that an engine might, so
 * that the recording has the answers. It takes stacks at a fixed rate, and counts each level that
 * holds a noticeable part of a thread's time.
 *
 * A level is first tried with a breakpoint, whose grant protects the program. One that uses the
 * grant up is hot, and is only tried again now and then. Any other gets a uprobe for good. Bytecode
 * can have no uprobe, so its levels share the debug registers by their part of the time.
 */

#include "survey.h"
#include "engine/engine.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/map.h"
#include <assert.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>

#define TICK_NS (5 * NS_PER_MS)
#define DEPTH_MAX 16
#define REGISTERS 4

/* Noticeable: on so many of a thread's samples, which fade over a short or a long span. */
#define BRIEF_SPAN 64.0
#define BRIEF_MIN 8.0
#define LASTING_SPAN 1000.0
#define LASTING_MIN 25.0

/* A trial ends after so many hits, so many samples within the level, or this time. */
#define TRIAL_HITS 64
#define TRIAL_SAMPLES 5
#define TRIAL_NS (60 * NS_PER_MS)
#define RETRIAL_NS (1500 * NS_PER_MS)
#define RETRIAL_SAMPLES 200

/* Each sample of a thread pays for so many hits. When they run out, its busiest level is hot. */
#define HITS_PER_SAMPLE 8
#define CREDIT_MAX 2000
#define GRANT_HITS (1U << 30)

/* The last debug register goes round the bytecode's lesser levels at this pace. */
#define TURN_NS (300 * NS_PER_MS)

/* The program's own count is read for levels that hold this share of the time. */
#define READ_SHARE 0.1

#define UPROBES_MAX 250

enum state {
	STATE_UNTRIED,
	STATE_TRIAL,
	STATE_HOT,
	STATE_SLOW, /* and waiting for a debug register */
	STATE_WATCHED,
	STATE_PROBED,
};

struct level {
	struct code_loop loop;
	enum state state;
	uint64_t since_ns;
	uint64_t marker;
	int uprobe;
	unsigned depth;

	uint64_t last_sample; /* of its thread, at which the two sums held */
	double brief;
	double lasting;

	unsigned samples; /* since `since_ns`, like the hits */
	unsigned hits;
	uint64_t read_ns;
	bool has_count;
	unsigned recent_hits; /* since the thread's credit was last full */
	bool retired;         /* it ran that out, so it only gets trials */
};

struct thread {
	pid_t pid;
	pid_t tid;
	struct image *image;
	uint64_t samples;
	struct map levels; /* marker's address -> struct level */
	unsigned registers;
	int64_t credit; /* in hits */
};

struct site {
	size_t n_loops;
	struct code_loop *loops;
};

struct process {
	struct image *image;
	struct map sites; /* function and address -> struct site */
	struct map pages; /* whose area is known */
};

struct engine {
	struct control *control;
	struct map processes;
	struct map threads;
	struct map addresses; /* marker -> its address */
	uint64_t n_markers;
	unsigned n_uprobes;
	uint64_t now_ns;
};

static void *ensure(struct map *map, uint64_t key)
{
	void *value = map_ensure(map, key);

	assert(value);
	return value;
}

int engine_new(const struct engine_config *config, struct engine **ret)
{
	struct engine *engine = malloc(sizeof(*engine));

	if (!engine)
		return -ENOMEM;
	*engine = (struct engine){
		.control = config->control,
		.processes = MAP_OF(struct process),
		.threads = MAP_OF(struct thread),
		.addresses = MAP_OF(uint64_t),
	};
	*ret = engine;
	return 0;
}

static void *close_slowly(void *fd)
{
	close(*(int *)fd);
	free(fd);
	return NULL;
}

static void change(struct engine *engine, struct level *level, enum state state)
{
	level->state = state;
	level->since_ns = engine->now_ns;
	level->samples = level->hits = 0;
}

static void disarm(struct engine *engine, struct thread *thread, struct level *level,
                   enum state state)
{
	int *fd = level->state == STATE_PROBED && state == STATE_HOT ? malloc(sizeof(*fd)) : NULL;
	pthread_t closer;

	if (level->marker)
		engine->control->marker_clear(engine->control, level->marker);
	thread->registers -= level->state == STATE_TRIAL || level->state == STATE_WATCHED;
	level->marker = 0;
	if (fd) {
		*fd = level->uprobe;
		if (pthread_create(&closer, NULL, close_slowly, fd) == 0)
			pthread_detach(closer);
	}
	change(engine, level, state);
}

static void arm(struct engine *engine, struct thread *thread, struct level *level, enum state state)
{
	struct marker_request request = {
		.id = ++engine->n_markers,
		.pid = thread->pid,
		.tid = thread->tid,
		.address = level->loop.marker,
		.data = level->loop.bytecode,
		.hits = state == STATE_TRIAL ? TRIAL_HITS : GRANT_HITS,
	};
	int r;

	capture_use_uprobes(state == STATE_PROBED);
	r = engine->control->marker_set(engine->control, &request);
	change(engine, level, r < 0 ? STATE_SLOW : state);
	if (r < 0)
		return;
	level->marker = request.id;
	level->uprobe = capture_take_uprobe();
	*(uint64_t *)ensure(&engine->addresses, request.id) = request.address;
	engine->n_uprobes += state == STATE_PROBED;
	thread->registers += state != STATE_PROBED;
}

static void end_thread(struct engine *engine, struct thread *thread)
{
	MAP_FOREACH(struct level, level, &thread->levels)
		disarm(engine, thread, level, STATE_UNTRIED);
	map_done(&thread->levels);
	map_remove(&engine->threads, thread->tid);
}

static struct thread *find_thread_of(struct engine *engine, pid_t pid)
{
	MAP_FOREACH(struct thread, thread, &engine->threads)
		if (thread->pid == pid)
			return thread;
	return NULL;
}

static void end_process(struct engine *engine, pid_t pid)
{
	struct process *process = map_find(&engine->processes, pid);

	if (!process)
		return;
	for (struct thread *thread; (thread = find_thread_of(engine, pid));)
		end_thread(engine, thread);
	MAP_FOREACH(struct site, site, &process->sites)
		free(site->loops);
	map_done(&process->sites);
	map_done(&process->pages);
	map_remove(&engine->processes, pid);
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	map_done(&engine->processes);
	map_done(&engine->threads);
	map_done(&engine->addresses);
	free(engine);
}

int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image)
{
	end_process(engine, pid);
	if (process->state != PROCESS_EXIT)
		*(struct process *)ensure(&engine->processes, pid) =
			(struct process){ image, MAP_OF(struct site), MAP_OF(bool) };
	return 0;
}

static struct site find_site(struct process *process, const struct function *function,
                             uint64_t address)
{
	uint64_t key = hash_pair((uintptr_t)function, address);
	struct site *site = map_find(&process->sites, key);
	struct image *image = process->image;
	struct source_line line;

	if (!site) {
		site = ensure(&process->sites, key);
		site->loops = calloc(DEPTH_MAX, sizeof(*site->loops));
		assert(site->loops);
		site->n_loops = image->loops_at(image, function, address, site->loops, DEPTH_MAX);
		if (site->n_loops > 0)
			image->locate(image, function, address, &line);
		FOREACH(loop, site->loops, site->n_loops)
			image->locate(image, function, loop->head, &line);
	}
	return *site;
}

static double faded(const struct thread *thread, const struct level *level, double sum, double span)
{
	return sum * exp(-(double)(thread->samples - level->last_sample) / span);
}

static double weight_of(const struct thread *thread, const struct level *level)
{
	return faded(thread, level, level->lasting, LASTING_SPAN);
}

static bool is_noticeable(const struct thread *thread, const struct level *level)
{
	return faded(thread, level, level->brief, BRIEF_SPAN) >= BRIEF_MIN ||
	       weight_of(thread, level) >= LASTING_MIN;
}

static void see(struct thread *thread, const struct code_loop *loop, unsigned depth)
{
	struct level *level = ensure(&thread->levels, loop->marker);

	if (level->last_sample == thread->samples)
		return;
	level->loop = *loop;
	level->depth = depth;
	level->brief = faded(thread, level, level->brief, BRIEF_SPAN) + 1;
	level->lasting = weight_of(thread, level) + 1;
	level->last_sample = thread->samples;
	level->samples++;
}

static void find_areas(struct process *process, const struct sample *sample)
{
	FOREACH(access, sample->accesses, sample->n_accesses) {
		bool *known = ensure(&process->pages, access->address / (256 * KIB));
		struct area area;

		if (!*known)
			*known = process->image->area_at(process->image, access->address, &area);
	}
}

void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack)
{
	struct process *process = map_find(&engine->processes, pid);
	struct thread *thread;
	unsigned depth = 0;

	if (!process)
		return;
	thread = ensure(&engine->threads, sample->tid);
	if (thread->samples == 0)
		*thread = (struct thread){ pid, sample->tid, process->image,
			                   .levels = MAP_OF(struct level) };
	thread->samples++;
	thread->credit += HITS_PER_SAMPLE;
	find_areas(process, sample);

	for (size_t i = stack ? stack->depth : 0; i-- > 0;) {
		struct site site = find_site(process, stack->frames[i].function,
		                             stack->frames[i].ip - (i > 0));

		FOREACH(loop, site.loops, site.n_loops)
			see(thread, loop, depth++);
	}
}

void engine_record(struct engine *engine, const struct record *record)
{
	struct thread *thread = map_find(&engine->threads, record->tid);
	const uint64_t *address;
	struct level *level;

	if (thread && record->type == RECORD_EXIT)
		end_thread(engine, thread);
	if (!thread || record->type != RECORD_MARK)
		return;
	address = map_find(&engine->addresses, record->mark.marker);
	level = address ? map_find(&thread->levels, *address) : NULL;
	if (!level)
		return;
	level->hits++;
	if (level->state != STATE_TRIAL) {
		level->recent_hits++;
		thread->credit--;
	}
}

void engine_ask_stacks(struct engine *engine)
{
}

void engine_advised(struct engine *engine, const struct advice_result *result)
{
}

static void keep_counting(struct engine *engine, struct thread *thread, struct level *level)
{
	uint64_t time_ns;

	if (level->retired) {
		disarm(engine, thread, level, STATE_HOT);
	} else if (level->loop.bytecode || engine->n_uprobes >= UPROBES_MAX) {
		engine->control->marker_extend(engine->control, level->marker, GRANT_HITS,
		                               &time_ns);
		change(engine, level, STATE_WATCHED);
	} else {
		disarm(engine, thread, level, STATE_SLOW);
		arm(engine, thread, level, STATE_PROBED);
	}
}

/* Bytecode has a count before its first hit. */
static void read_counter(struct engine *engine, struct thread *thread, struct level *level)
{
	bool has_news = level->hits > 0 || (level->loop.bytecode && !level->has_count);
	struct progress progress;

	if (has_news &&
	    weight_of(thread, level) >= READ_SHARE * MIN(LASTING_SPAN, (double)thread->samples))
		level->has_count = thread->image->progress(thread->image, thread->tid, &level->loop,
		                                           &progress);
	level->read_ns = engine->now_ns;
	level->hits = 0;
}

static void review(struct engine *engine, struct thread *thread, struct level *level)
{
	uint64_t age_ns = engine->now_ns - level->since_ns;

	if (level->state == STATE_HOT && age_ns >= RETRIAL_NS && level->samples >= RETRIAL_SAMPLES)
		change(engine, level, STATE_UNTRIED);
	if (!level->marker)
		return;

	if (level->state == STATE_TRIAL && level->hits >= TRIAL_HITS)
		disarm(engine, thread, level, STATE_HOT);
	else if (level->state == STATE_TRIAL && level->samples >= TRIAL_SAMPLES)
		keep_counting(engine, thread, level);
	else if (level->state == STATE_TRIAL && age_ns >= TRIAL_NS)
		disarm(engine, thread, level, STATE_UNTRIED);
	else if (level->state != STATE_TRIAL && engine->now_ns - level->read_ns >= SURVEY_REVIEW_NS)
		read_counter(engine, thread, level);
}

static void limit_hits(struct engine *engine, struct thread *thread)
{
	struct level *busiest = NULL;

	MAP_FOREACH(struct level, level, &thread->levels) {
		if (thread->credit >= CREDIT_MAX)
			level->recent_hits = 0;
		if (level->marker && (!busiest || level->recent_hits > busiest->recent_hits))
			busiest = level;
	}
	thread->credit = MIN(thread->credit, CREDIT_MAX);
	if (thread->credit >= -CREDIT_MAX || !busiest)
		return;

	thread->credit = -CREDIT_MAX + MIN(busiest->recent_hits / 4, CREDIT_MAX / 4);
	busiest->retired = true;
	disarm(engine, thread, busiest, STATE_HOT);
}

/* Levels that came on the same stacks go from the outside in. */
static double rank_of(const struct thread *thread, const struct level *level)
{
	return weight_of(thread, level) * pow(0.98, level->depth);
}

/* A level that has waited for longer goes first. */
static double claim_of(const struct engine *engine, const struct thread *thread,
                       const struct level *level)
{
	uint64_t waited_ns = MIN(engine->now_ns - level->since_ns, RETRIAL_NS);

	return rank_of(thread, level) * (double)(waited_ns + 1);
}

struct picks {
	struct level *untried;
	struct level *strongest; /* of the slow levels that wait, */
	struct level *next;      /* and the one whose turn it is */
	struct level *weakest;   /* of those that are watched */
	unsigned n_watched;
};

static struct picks pick(const struct engine *engine, const struct thread *thread)
{
	struct picks picks = { 0 };

	MAP_FOREACH(struct level, level, &thread->levels) {
		if (level->state == STATE_WATCHED) {
			picks.n_watched++;
			if (!picks.weakest ||
			    rank_of(thread, level) < rank_of(thread, picks.weakest))
				picks.weakest = level;
		}
		if (!is_noticeable(thread, level))
			continue;
		if (level->state == STATE_UNTRIED &&
		    (!picks.untried ||
		     claim_of(engine, thread, level) > claim_of(engine, thread, picks.untried)))
			picks.untried = level;
		if (level->state != STATE_SLOW)
			continue;
		if (!picks.strongest || rank_of(thread, level) > rank_of(thread, picks.strongest))
			picks.strongest = level;
		if (!picks.next || level->since_ns < picks.next->since_ns)
			picks.next = level;
	}
	return picks;
}

/* Makes one change, and returns whether there was one to make. */
static bool share_registers(struct engine *engine, struct thread *thread)
{
	struct picks picks = pick(engine, thread);
	bool has_room = thread->registers < REGISTERS;
	bool outranked = picks.strongest && picks.weakest &&
	                 0.9 * rank_of(thread, picks.strongest) > rank_of(thread, picks.weakest);
	bool turn_is_over = picks.n_watched == REGISTERS &&
	                    (picks.untried ||
	                     (picks.next && engine->now_ns - picks.weakest->since_ns >= TURN_NS));

	if (has_room && picks.strongest && picks.n_watched < REGISTERS - 1)
		arm(engine, thread, picks.strongest, STATE_WATCHED);
	else if (has_room && picks.untried)
		arm(engine, thread, picks.untried, STATE_TRIAL);
	else if (has_room && picks.next)
		arm(engine, thread, picks.next, STATE_WATCHED);
	else if (!has_room && (turn_is_over || (outranked && picks.n_watched == REGISTERS - 1)))
		disarm(engine, thread, picks.weakest, STATE_SLOW);
	else
		return false;
	return true;
}

uint64_t engine_tick(struct engine *engine, uint64_t now_ns, const struct costs *costs)
{
	if (engine->now_ns == 0)
		engine->control->set_rate(engine->control, SURVEY_RATE_HZ, true);
	engine->now_ns = now_ns;

	MAP_FOREACH(struct thread, thread, &engine->threads) {
		MAP_FOREACH(struct level, level, &thread->levels)
			review(engine, thread, level);
		limit_hits(engine, thread);
		for (unsigned i = 0; i < 2 * REGISTERS && share_registers(engine, thread); i++)
			;
	}
	return now_ns + TICK_NS;
}

void engine_finish(struct engine *engine, uint64_t now_ns, const char *reason)
{
	while (engine->processes.count > 0)
		end_process(engine, (pid_t)map_key(map_next(&engine->processes, NULL)));
}
