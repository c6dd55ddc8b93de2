/* SPDX-License-Identifier: MIT */
/*
 * A later engine asks other questions at other times. This file stands in for the engine, so that
 * a recording can be made by one script and played to another.
 */

#include "tape/playback.h"
#include "tape/recorder.h"
#include "test.h"
#include "util/clock.h"
#include <errno.h>

#define PID 100
#define MARKER 0x1040
#define TICKS 10
#define HITS_PER_TICK 3

struct engine {
	struct control *control;
	struct image *image;
	const struct function *function;
	void (*script)(unsigned tick);
	unsigned ticks;
	unsigned hits[8]; /* by id */
};

static struct engine later;

int engine_new(const struct engine_config *config, struct engine **ret)
{
	later = (struct engine){ .control = config->control, .script = later.script };
	*ret = &later;
	return 0;
}

void engine_free(struct engine *engine)
{
}

int engine_process(struct engine *engine, uint64_t time_ns, pid_t pid,
                   const struct event_process *process, struct image *image)
{
	engine->image = image;
	return 0;
}

void engine_sample(struct engine *engine, pid_t pid, const struct sample *sample,
                   const struct stack *stack)
{
	engine->function = sample->function;
}

void engine_record(struct engine *engine, const struct record *record)
{
	engine->hits[record->mark.marker]++;
}

void engine_advised(struct engine *engine, const struct advice_result *result)
{
}

uint64_t engine_tick(struct engine *engine, uint64_t now_ns, const struct costs *costs)
{
	engine->script(engine->ticks++);
	return now_ns;
}

void engine_finish(struct engine *engine, uint64_t now_ns, const char *reason)
{
}

/* The live side. Each reading of the progress gives one more. */
static uint64_t rounds, armed;

static bool area_at(struct image *image, uint64_t address, struct area *ret)
{
	*ret = (struct area){ 0x8000, 0x9000 + 0x1000 * (later.ticks > 5), .name = "grid" };
	return address >= ret->start && address < ret->end;
}

static size_t loops_at(struct image *image, const struct function *function, uint64_t address,
                       struct code_loop *ret, size_t max)
{
	ret[0] = (struct code_loop){ 7, function, .head = 0x1020, .marker = MARKER };
	ret[1] = (struct code_loop){ 8, function, .bytecode = true };
	return 2;
}

static bool holds(struct image *image, const struct code_loop *loop)
{
	return later.ticks <= 5;
}

static bool progress(struct image *image, pid_t tid, const struct code_loop *loop,
                     struct progress *ret)
{
	*ret = (struct progress){ .rounds = ++rounds };
	return true;
}

static int marker_set(struct control *control, const struct marker_request *request)
{
	armed = request->id;
	return 0;
}

static void marker_clear(struct control *control, uint64_t id)
{
	armed = 0;
}

static void record(struct buffer *out)
{
	static const struct function solve = { .start = 0x1000, .end = 0x2000, .name = "solve" };
	struct image image = {
		.area_at = area_at, .loops_at = loops_at, .holds = holds, .progress = progress
	};
	struct control control = { .marker_set = marker_set, .marker_clear = marker_clear };
	struct job_options options = { .budget = JOB_BUDGET_DEFAULT };
	struct engine_config config = { .options = &options, .pid = PID, .control = &control };
	CLEANUP(recorder_freep) struct recorder *recorder = NULL;
	struct event_process process = { .state = PROCESS_EXEC };
	struct sample sample = { .function = &solve };
	struct engine *engine;

	rounds = armed = 0;
	ck_assert_int_eq(recorder_new(&config, out, &recorder), 0);
	engine_new(&config, &engine);
	engine_process(engine, 0, PID, &process,
	               recorder_process(recorder, 0, PID, &process, &image));
	recorder_sample(recorder, PID, &sample, NULL);
	engine_sample(engine, PID, &sample, NULL);

	for (uint64_t now_ns = NS_PER_S; now_ns <= TICKS * NS_PER_S; now_ns += NS_PER_S) {
		for (unsigned i = 0; armed && i < HITS_PER_TICK; i++)
			recorder_record(recorder, &(struct record){ RECORD_MARK, now_ns, PID, PID,
			                                            .mark = { .marker = armed } });
		recorder_tick(recorder, now_ns, &(struct costs){ 0 });
		engine_tick(engine, now_ns, NULL);
	}
	recorder_finish(recorder, TICKS * NS_PER_S, "exit");
	recorder_close(recorder);
}

static void record_and_play(void (*recorded)(unsigned), void (*played)(unsigned))
{
	CLEANUP(buffer_done) struct buffer bytes = { 0 };
	CLEANUP(tape_freep) struct tape *tape = NULL;
	CLEANUP(playback_freep) struct playback *playback = NULL;

	later.script = recorded;
	record(&bytes);
	later.script = played;
	ck_assert_int_eq(tape_open(bytes.data, bytes.size, &tape, NULL), 0);
	ck_assert_int_eq(playback_new(tape, tape_info(tape)->config.options,
	                              (struct event_sink){ 0 }, &playback),
	                 0);
	while (playback_step(playback) > 0)
		;
	ck_assert_uint_eq(later.ticks, TICKS);
}

static struct code_loop main_loop(void)
{
	return (struct code_loop){ .function = later.function, .marker = MARKER };
}

static void read_twice(unsigned tick)
{
	struct code_loop loop = main_loop();
	struct progress read;

	for (unsigned i = 1; i <= 2; i++) {
		ck_assert(later.image->progress(later.image, PID, &loop, &read));
		ck_assert_uint_eq(read.rounds, 2 * tick + i);
		ck_assert_uint_eq(read.time_ns, 0);
	}
}

START_TEST(a_repeated_question_gets_each_answer_in_turn)
{
	record_and_play(read_twice, read_twice);
}
END_TEST

static void ask_twice(unsigned tick)
{
	struct code_loop loops[2], loop = main_loop();
	struct progress read;
	struct area area;

	if (tick != 2 && tick != 7)
		return;
	later.image->loops_at(later.image, later.function, 0x1080, loops, 2);
	later.image->area_at(later.image, 0x8010, &area);
	later.image->holds(later.image, &loop);
	later.image->progress(later.image, PID, &loop, &read);
}

static void ask_always(unsigned tick)
{
	struct code_loop outer, loop = main_loop();
	struct image *image = later.image;
	struct progress read;
	struct area area;

	ck_assert_uint_eq(image->loops_at(image, later.function, 0x1080, &outer, 1), 1);
	ck_assert(outer.code == 7 && outer.function == later.function && outer.marker == MARKER);
	ck_assert_uint_eq(image->loops_at(image, later.function, 0x1081, &outer, 1), 0);

	ck_assert(image->area_at(image, 0x8800, &area));
	ck_assert_str_eq(area.name, "grid");
	ck_assert_int_eq(image->area_at(image, 0x9800, &area), tick >= 7);
	ck_assert_int_eq(image->holds(image, &loop), tick < 7);

	ck_assert_int_eq(image->progress(image, PID, &loop, &read), tick >= 2);
	if (tick > 2 && tick < 7)
		ck_assert(read.rounds == 1 && read.time_ns == 3 * NS_PER_S);
}

START_TEST(another_engine_finds_the_answers_of_its_time)
{
	record_and_play(ask_twice, ask_always);
}
END_TEST

static int set(uint64_t id, uint64_t address, uint32_t hits)
{
	struct marker_request request = { id, PID, PID, address, .hits = hits };

	return later.control->marker_set(later.control, &request);
}

static int extend(uint64_t id, uint32_t hits)
{
	uint64_t time_ns;

	return later.control->marker_extend(later.control, id, hits, &time_ns);
}

static void count_from_2_to_7(unsigned tick)
{
	if (tick == 2)
		set(1, MARKER, 100);
	if (tick == 7)
		later.control->marker_clear(later.control, 1);
}

static void count_otherwise(unsigned tick)
{
	ck_assert_int_eq(set(4, MARKER + 1, 100), -ENOSPC);
	if (tick == 1)
		ck_assert_int_eq(set(4, MARKER, 100), -ENOSPC);
	if (tick == 3)
		ck_assert_int_eq(set(5, MARKER, HITS_PER_TICK + 1), 0);
	if (tick == 5 || tick == 6)
		ck_assert_int_eq(extend(5, 100), tick == 5);
	if (tick == 8)
		ck_assert_int_eq(extend(5, 100), -ENOSPC);
}

START_TEST(hits_go_by_address_and_within_the_grants)
{
	record_and_play(count_from_2_to_7, count_otherwise);
	ck_assert_uint_eq(later.hits[1], 0);
	ck_assert_uint_eq(later.hits[5], 3 * HITS_PER_TICK + 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_repeated_question_gets_each_answer_in_turn);
	tcase_add_test(tests, another_engine_finds_the_answers_of_its_time);
	tcase_add_test(tests, hits_go_by_address_and_within_the_grants);
}
