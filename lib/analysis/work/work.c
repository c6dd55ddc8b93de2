/* SPDX-License-Identifier: MIT */

/*
 * The loop detector leaves one debug register free, so one place is counted at a time. A pass gives
 * each its turn. The first is brief, for an early answer. Later ones take more steps, and so see
 * what only some steps do. After those, a pass comes each time that the loop's age has quadrupled.
 */

#include "analysis/work/work.h"
#include "analysis/work/allocations.h"
#include "analysis/work/messages.h"
#include "analysis/work/rounds.h"
#include "util/clock.h"
#include <errno.h>
#include <math.h>

/* Of what markers may cost, but in a rank's first pass. A job that asks for counts is advanced that
 * of its first seconds. */
#define BUDGET_PART 0.5
#define ADVANCE_NS (10.0 * NS_PER_S)

/* Opening and closing a gauge, and the tick in between. */
#define STINT_COST_NS 400000.0

/* The first pass takes at least so long and so many steps; each later one so many times more. */
#define FIRST_NS (40.0 * NS_PER_MS)
#define FIRST_STEPS 2.0
#define PASS_FACTOR 6
#define EARLY_PASSES 3

/* Steps that are all alike are believed after so many, in the early passes. Others get so many
 * times a pass's. */
#define STEPS_ENOUGH 64.0
#define PATIENCE 24

#define ASKED_HITS 512

/* Of loops that take turns, one is counted, until it stays away so many times its age. */
#define ABSENCE_MAX 4

#define TICK_MIN_NS (15 * NS_PER_MS)
#define TELL_EVERY_NS (2 * NS_PER_S)
#define REST_NS (4 * NS_PER_S)

struct work {
	struct loop_job *job;
	struct image *image;
	pid_t pid;
	struct event_sink sink;
	bool is_rank;
	bool labelled;

	uint64_t loop;
	pid_t leader;
	uint64_t first_ns; /* of that loop's steps */
	uint64_t last_ns;
	bool away; /* another loop has its turn */
	struct rounds *rounds;
	struct messages *messages; /* NULL until it is needed */
	bool messages_changed;
	uint64_t told_ns; /* of them */
	struct allocations allocations;
	struct {
		uint64_t address;
		unsigned passes;
		double calls;
	} asked;

	unsigned pass;
	size_t cycle; /* the most steps after which anything has been seen to repeat */
	uint64_t resume_ns;
	double cpu_ns;
	double spent_ns;

	struct stint *stint; /* NULL between two */
	uint64_t stint_ns;
	enum {
		OF_MESSAGES,
		OF_ROUNDS,
		OF_ALLOCATIONS,
		OF_ASKED
	} subject;
};

struct work *work_new(struct loop_job *job, struct image *image, pid_t pid, bool is_rank,
                      bool labelled, const struct event_sink *sink)
{
	struct work *work = malloc(sizeof(*work));

	if (work)
		*work = (struct work){ job, image, pid, *sink, is_rank, .labelled = labelled };
	return work;
}

static void stint_free(struct stint *stint)
{
	free(stint ? stint->hits : NULL);
	free(stint);
}

static void end_stint(struct work *work)
{
	if (work->stint)
		work->job->control->marker_clear(work->job->control, work->stint->id);
	stint_free(TAKE_PTR(work->stint));
}

static void forget(struct work *work)
{
	end_stint(work);
	rounds_free(TAKE_PTR(work->rounds));
	messages_free(TAKE_PTR(work->messages));
	work->messages_changed = false;
	work->allocations = (struct allocations){ 0 };
	work->pass = work->cycle = work->asked.address = 0;
	work->resume_ns = 0;
}

void work_free(struct work *work)
{
	if (work)
		forget(work);
	free(work);
}

static void tell_messages(struct work *work)
{
	if (work->messages_changed)
		messages_emit(work->messages, work->loop, work->cycle, &work->sink);
	work->messages_changed = false;
}

static void tell_work(struct work *work)
{
	struct event_allocations allocations;
	struct event_work event = { .loop = work->loop };

	if (allocations_describe(&work->allocations, &allocations))
		event.allocations = &allocations;
	rounds_emit(work->rounds, event, &work->sink);
}

void work_flush(struct work *work)
{
	if (!work || !work->rounds)
		return;

	tell_messages(work);
	tell_work(work);
}

void work_step(struct work *work, const struct step *step)
{
	if (!work)
		return;

	work->away = step->loop != work->loop && step->takes_turns && work->rounds &&
	             less_by(step->start_ns, work->last_ns) <=
	                     ABSENCE_MAX * less_by(work->last_ns, work->first_ns);
	if (work->away) {
		end_stint(work);
		return;
	}

	if (step->loop != work->loop && (step->index == 0 || step->takes_turns)) {
		work_flush(work);
		forget(work);
	}
	if (step->loop != work->loop || step->leader != work->leader)
		end_stint(work);
	work->loop = step->loop;
	work->leader = step->leader;
	work->last_ns = step->end_ns;
	if (!work->rounds) {
		work->rounds = rounds_new(work->image);
		work->first_ns = step->start_ns;
	}

	FOREACH(sample, step->samples, step->n_samples)
		work->cpu_ns += sample->weight_ns;
	if (work->rounds)
		rounds_step(work->rounds, step);
	if (work->stint)
		stint_step(work->stint, step);
}

bool work_record(struct work *work, const struct record *record)
{
	if (!work || !work->stint || record->type != RECORD_MARK ||
	    record->mark.marker != work->stint->id)
		return false;

	stint_hit(work->stint, record);
	return true;
}

void work_count_calls(struct work *work, uint64_t address)
{
	if (!work || address == work->asked.address)
		return;

	if (work->subject == OF_ASKED)
		end_stint(work);
	work->asked.address = address;
	work->asked.passes = 0;
	work->asked.calls = NAN;
	work->resume_ns = MIN(work->resume_ns, work->stint_ns + REST_NS);
}

double work_calls(const struct work *work)
{
	return work && work->asked.address && !work->away ? work->asked.calls : NAN;
}

/* Where the hits run out within a step, their rate stands in. */
static void take_calls(struct work *work)
{
	const struct stint *stint = work->stint;
	struct stint_span span = stint_span(stint);

	work->asked.passes = work->pass + 1;
	work->asked.calls = span.n_steps > 0 ? (double)span.n_hits / span.count
	                                     : (double)stint->n_hits / stint->spanned;
}

static double steps_wanted(const struct work *work, const struct line *line)
{
	double first = fmax(FIRST_STEPS, FIRST_NS / (double)MAX(line->period_ns, 1));

	if (work->cycle > 1 && work->pass < EARLY_PASSES - 1)
		return fmax(first, (double)work->cycle);
	return fmax(first, fmin(first * pow(PASS_FACTOR, work->pass),
	                        work->pass < EARLY_PASSES ? STEPS_ENOUGH : STINT_STEPS_MAX));
}

static bool stint_is_over(const struct work *work, const struct line *line, uint64_t now_ns)
{
	const struct stint *stint = work->stint;
	double wanted = steps_wanted(work, line), most = fmin(PATIENCE * wanted, STINT_STEPS_MAX);
	struct stint_span span = stint_span(stint);

	/* The steps of its last hits may be told a tick later, but one that has been is enough. */
	if (stint_ran_out(stint))
		return stint->errand.burst ||
		       line->end_ns >= stint->hits[stint->n_hits - 1].time_ns;
	if ((double)stint->count >= wanted && span.cycle > 0)
		return span.n_hits > 0 || !stint->errand.is_hit || (double)stint->count >= most;
	if ((double)stint->count >= wanted && work->pass == 0 && stint_is_ragged(stint))
		return true;
	return stint->n_steps == STINT_STEPS_MAX || (double)stint->count >= fmax(most, wanted) ||
	       (stint->armed_ns == 0 && now_ns > work->stint_ns + REST_NS);
}

static void take_stint(struct work *work, const struct line *line,
                       const struct marker_budget *budget)
{
	struct stint *stint = work->stint;
	double hits_ns = (double)stint->n_hits * budget->hit_ns;
	double span_ns = stint->n_hits > 0 ? (double)less_by(stint->hits[stint->n_hits - 1].time_ns,
	                                                     stint->armed_ns)
	                                   : 0;

	stint->spanned = fmax(span_ns - hits_ns, span_ns / 4 + 1) / (double)MAX(line->period_ns, 1);
	work->spent_ns += hits_ns;
	work->cycle = MAX(work->cycle, stint_span(work->stint).cycle);
	work->messages_changed |= work->subject == OF_MESSAGES &&
	                          (stint->n_hits > 0 || stint->errand.is_hit || work->pass == 0);
	if (work->subject == OF_MESSAGES)
		messages_take(work->messages, work->stint);
	else if (work->subject == OF_ROUNDS)
		rounds_take(work->rounds, work->stint);
	else if (work->subject == OF_ALLOCATIONS)
		allocations_take(&work->allocations, work->stint);
	else
		take_calls(work);
	end_stint(work);
}

static int begin_stint(struct work *work, const struct errand *errand, uint64_t now_ns)
{
	struct stint *stint = calloc(1, sizeof(*stint));
	struct marker_request request = {
		.id = ++work->job->last_marker,
		.pid = work->pid,
		.tid = work->leader,
		.address = errand->address,
		.hits = errand->hits,
		.stack_bytes = errand->stack_bytes,
	};
	int r = -ENOMEM;

	work->spent_ns += STINT_COST_NS;
	if (stint && (stint->hits = calloc(errand->hits, sizeof(*stint->hits))))
		r = work->job->control->marker_set(work->job->control, &request);
	if (r < 0) {
		stint_free(stint);
		return r;
	}

	stint->errand = *errand;
	stint->id = request.id;
	work->stint = stint;
	work->stint_ns = now_ns;
	return 0;
}

/* Returns whether there is anything to do now. */
static bool find_errand(struct work *work, uint64_t now_ns, bool tight, struct errand *ret)
{
	if (work->asked.address && work->asked.passes <= work->pass) {
		work->subject = OF_ASKED;
		*ret = (struct errand){ work->asked.address, sizeof(uint64_t), .hits = ASKED_HITS };
		return true;
	}
	if (work->is_rank && !work->messages) {
		work->messages = messages_new(work->image);
		work->messages_changed = work->messages;
	}
	work->subject = OF_MESSAGES;
	if (work->messages && messages_next(work->messages, work->pass, ret)) {
		/* The functions that are in use come first. The rest may take long, and find
		 * nothing. */
		if (!ret->is_hit && now_ns > MAX(work->told_ns, work->first_ns) + TELL_EVERY_NS) {
			tell_messages(work);
			work->told_ns = now_ns;
		}
		return true;
	}

	tell_messages(work);
	if (!rounds_are_ready(work->rounds) || (tight && !work->labelled && !work->is_rank))
		return false;
	work->subject = OF_ROUNDS;
	if (rounds_next(work->rounds, work->pass, ret))
		return true;
	work->subject = OF_ALLOCATIONS;
	if (work->labelled && allocations_next(&work->allocations, work->image, ret))
		return true;

	tell_work(work);
	if (++work->pass >= EARLY_PASSES)
		work->resume_ns = now_ns + 3 * (now_ns - work->first_ns);
	return false;
}

static bool can_pay(const struct work *work, const struct marker_budget *budget)
{
	double advance_ns = work->labelled || work->is_rank || work->asked.address ? ADVANCE_NS : 0;
	double part = work->is_rank && work->pass == 0 ? 1 : BUDGET_PART;

	return !budget->in_debt &&
	       work->spent_ns < part * budget->share * fmax(work->cpu_ns, advance_ns);
}

uint64_t work_tick(struct work *work, const struct line *line, uint64_t now_ns,
                   const struct marker_budget *budget)
{
	struct errand errand;
	double steps;

	if (work && !line)
		end_stint(work);
	if (!work || !line || !work->rounds || line->told.loop != work->loop)
		return UINT64_MAX;

	if (work->stint && stint_is_over(work, line, now_ns))
		take_stint(work, line, budget);
	if (!work->stint && now_ns >= work->resume_ns && can_pay(work, budget) &&
	    find_errand(work, now_ns, budget->tight, &errand) &&
	    begin_stint(work, &errand, now_ns) < 0)
		work->resume_ns = now_ns + REST_NS;
	if (!work->stint)
		return UINT64_MAX;

	/* The golden ratio spreads the moments at which bursts begin over the step. */
	steps = work->stint->errand.burst ? 0 : steps_wanted(work, line);
	steps = fmax(steps - (double)work->stint->count, (double)work->stint->count / 2) + 1.618;
	return MAX((uint64_t)(steps * (double)line->period_ns), TICK_MIN_NS);
}
