/* SPDX-License-Identifier: MIT */
/*
 * The control of a replay changes nothing: samples and ticks come as they were recorded. A marker
 * can be had only while the recording has one at that address, because silence would say that the
 * code did not run. Its hits are the recorded ones, under its own id and within its own grants.
 */

#include "tape/playback.h"
#include <errno.h>

struct marker {
	struct marker_request request;
	uint64_t hits_left;
	uint64_t granted_ns;
	bool missed; /* a hit, since then */
};

struct playback {
	struct control control;
	struct tape *tape;
	struct engine *engine;
	struct map markers; /* id -> struct marker */
	struct map awaited; /* advice -> how many results */
};

static struct playback *playback_of(struct control *control)
{
	return CONTAINER_OF(control, struct playback, control);
}

static double set_rate(struct control *control, double rate_hz, bool stacks)
{
	struct answer answer = { .rate_hz = rate_hz };

	tape_ask(playback_of(control)->tape, &(struct question){ .kind = QUESTION_RATE }, &answer);
	return answer.rate_hz;
}

/* Whether the recording has this marker now: 0, or why not. */
static int recorded_state(struct playback *playback, const struct marker_request *request)
{
	struct question question = question_of_marker(QUESTION_MARKER, request);
	struct answer answer = { .result = -ENOSPC };

	tape_ask(playback->tape, &question, &answer);
	return (int)answer.result;
}

static int marker_set(struct control *control, const struct marker_request *request)
{
	struct playback *playback = playback_of(control);
	int r = recorded_state(playback, request);
	struct marker *marker;

	if (r < 0)
		return r;
	marker = map_ensure(&playback->markers, request->id);
	if (!marker)
		return -ENOMEM;
	*marker = (struct marker){ *request, request->hits,
		                   .granted_ns = tape_time_ns(playback->tape) };
	return r;
}

static int marker_extend(struct control *control, uint64_t id, uint32_t hits, uint64_t *ret_time_ns)
{
	struct playback *playback = playback_of(control);
	struct marker *marker = map_find(&playback->markers, id);
	struct answer answer = { 0 };
	struct question question;
	int r;

	*ret_time_ns = tape_time_ns(playback->tape);
	if (!marker)
		return -ESRCH;

	question = question_of_marker(QUESTION_EXTEND, &marker->request);
	if (tape_ask(playback->tape, &question, &answer) == ANSWER_FRESH) {
		*ret_time_ns = answer.time_ns;
		r = (int)answer.result;
	} else {
		r = MIN(recorded_state(playback, &marker->request), 0)
		            ?: answer.result == 1 && answer.time_ns > marker->granted_ns;
	}
	if (r == 0 && marker->missed)
		r = 1;

	marker->missed = false;
	marker->hits_left += hits;
	marker->granted_ns = *ret_time_ns;
	return r;
}

static void marker_wake(struct control *control, uint64_t id, bool wake)
{
}

static void marker_clear(struct control *control, uint64_t id)
{
	struct playback *playback = playback_of(control);
	const struct marker *marker = map_find(&playback->markers, id);

	if (!marker)
		return;
	recorded_state(playback, &marker->request); /* the recorder counted this as a question */
	map_remove(&playback->markers, id);
}

static int advise(struct control *control, const struct advice_request *request,
                  const struct fetch *fetch)
{
	struct playback *playback = playback_of(control);
	struct question question = question_of_advice(request);
	struct answer answer = { 0 };
	uint64_t *awaited;

	if (tape_ask(playback->tape, &question, &answer) != ANSWER_FRESH)
		return -EOPNOTSUPP;
	if (answer.result < 0)
		return (int)answer.result;
	awaited = map_ensure(&playback->awaited, question_key(&question, 0));
	if (!awaited)
		return -ENOMEM;
	++*awaited;
	return (int)answer.result;
}

static void play_advised(struct playback *playback, const struct advice_result *result)
{
	struct question question = question_of_advice(&result->request);
	uint64_t key = question_key(&question, 0), *awaited = map_find(&playback->awaited, key);

	if (!awaited)
		return;
	if (--*awaited == 0)
		map_remove(&playback->awaited, key);
	engine_advised(playback->engine, result);
}

static bool is_hit_by(const struct marker *marker, const struct tape_entry *hit)
{
	return marker && marker->request.address == hit->address &&
	       marker->request.tid == hit->record.tid;
}

static struct marker *find_marker(const struct playback *playback, const struct tape_entry *hit)
{
	struct marker *same = map_find(&playback->markers, hit->record.mark.marker);

	if (is_hit_by(same, hit))
		return same;
	MAP_FOREACH(struct marker, marker, &playback->markers)
		if (is_hit_by(marker, hit))
			return marker;
	return NULL;
}

/* Returns whether the engine gets it, and gives it the engine's id. */
static bool take_hit(struct playback *playback, struct tape_entry *hit)
{
	struct marker *marker;

	/* It was under way when its marker was cleared. It still costs, but counts for none. */
	if (hit->address == 0)
		return !map_find(&playback->markers, hit->record.mark.marker);

	marker = find_marker(playback, hit);
	if (!marker)
		return false;
	if (marker->hits_left == 0 && hit->record.mark.kind != MARK_ARMED) {
		marker->missed = true;
		return false;
	}
	marker->hits_left -= hit->record.mark.kind != MARK_ARMED;
	hit->record.mark.marker = marker->request.id;
	return true;
}

int playback_new(struct tape *tape, const struct job_options *options, struct event_sink sink,
                 struct playback **ret)
{
	CLEANUP(playback_freep) struct playback *playback = malloc(sizeof(*playback));
	struct engine_config config = tape_info(tape)->config;
	int r;

	if (!playback)
		return -ENOMEM;
	*playback = (struct playback){
		.control = {
			.set_rate = set_rate,
			.marker_set = marker_set,
			.marker_extend = marker_extend,
			.marker_wake = marker_wake,
			.marker_clear = marker_clear,
			.advise = advise,
		},
		.tape = tape,
		.markers = MAP_OF(struct marker),
		.awaited = MAP_OF(uint64_t),
	};
	config.options = options;
	config.control = &playback->control;
	config.sink = sink;
	r = engine_new(&config, &playback->engine);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(playback);
	return 0;
}

void playback_free(struct playback *playback)
{
	if (!playback)
		return;
	engine_free(playback->engine);
	map_done(&playback->markers);
	map_done(&playback->awaited);
	free(playback);
}

int playback_step(struct playback *playback)
{
	struct engine *engine = playback->engine;
	struct tape_call call;
	struct tape_entry *entry = &call.entry;
	int r = tape_next(playback->tape, &call);

	if (r <= 0)
		engine_finish(engine, tape_time_ns(playback->tape),
		              r < 0 ? "truncated" : tape_info(playback->tape)->reason);
	else if (entry->kind == TAPE_PROCESS)
		engine_process(engine, entry->time_ns, entry->pid, &call.process, call.image);
	else if (entry->kind == TAPE_SAMPLE)
		engine_sample(engine, entry->pid, &entry->sample,
		              entry->stack.depth > 0 ? &entry->stack : NULL);
	else if (entry->kind == TAPE_ADVISED)
		play_advised(playback, &entry->advised);
	else if (entry->kind == TAPE_TICK)
		engine_tick(engine, entry->time_ns, &entry->costs);
	else if (entry->record.type != RECORD_MARK || take_hit(playback, entry))
		engine_record(engine, &entry->record);
	return r;
}
