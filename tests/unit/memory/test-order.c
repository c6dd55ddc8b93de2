/* SPDX-License-Identifier: MIT */

/* Predictions of reads, against a program that reads a batch of records as each step begins. */

#include "analysis/files/order.h"
#include "test.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/rng.h"

#define STEP_NS (10 * NS_PER_MS)
#define EPOCH 200
#define BATCH 16
#define RECORD (64 * KIB)
#define AHEAD 3

struct script {
	uint64_t (*offset)(uint64_t step, uint64_t place);
	uint64_t steps;
	uint64_t scored_from;
	double error;   /* of a boundary, in steps */
	double reading; /* the part of a step that its reads take, beyond a fifth */
};

struct score {
	double predicted;
	double right;
	double true_bytes;
};

static uint64_t same_shuffle(uint64_t step, uint64_t place)
{
	return hash_pair(step % EPOCH, place) % (1 << 24) * 2 * RECORD;
}

static uint64_t new_shuffle(uint64_t step, uint64_t place)
{
	return hash_pair(step, place) % ((uint64_t)EPOCH * BATCH) * 2 * RECORD;
}

static uint64_t forward(uint64_t step, uint64_t place)
{
	return (step * BATCH + place) * RECORD;
}

static uint64_t too_long(uint64_t step, uint64_t place)
{
	return hash_pair(step % (ORDER_READS_MAX / BATCH + EPOCH), place) >> 26 << 17;
}

static void add_score(const struct script *script, const struct event_prediction *prediction,
                      struct score *score)
{
	score->true_bytes += BATCH * RECORD;
	FOREACH(file, prediction->files, prediction->n_files)
		FOREACH(range, file->ranges, file->n_ranges) {
			ck_assert_str_eq(file->path, "/data");
			score->predicted += (double)range->bytes;
			for (uint64_t place = 0; place < BATCH; place++)
				if (script->offset(prediction->index, place) - range->offset <
				    range->bytes)
					score->right += RECORD;
		}
}

static struct score play(struct script script, uint64_t seed)
{
	struct order *order = order_new();
	struct step step = {
		.loop = 1, .count = 1, .end_ns = NS_PER_S, .exact = script.error == 0
	};
	struct reads reads = { 0 };
	struct score score = { 0 };
	struct rng rng = { seed };

	for (uint64_t i = 0; i < script.steps; i++) {
		struct event_prediction prediction = { .index = i + AHEAD, .valid_for = 1 };
		uint64_t spacing_ns = (uint64_t)((0.2 + script.reading) * STEP_NS / BATCH);

		for (uint64_t place = 0; place < BATCH; place++)
			reads_add(&reads,
			          &(struct record){
					  RECORD_READ,
					  NS_PER_S + i * STEP_NS + (place + 1) * spacing_ns, 1, 1,
					  .read = { 7, UINT64_MAX, script.offset(i, place), RECORD,
			                            0, i ? NULL : "/data" } });
		if (i == 0)
			continue;

		step.index = i - 1;
		step.start_ns = step.end_ns;
		step.end_ns = (uint64_t)(NS_PER_S +
		                         ((double)i + script.error * (2 * rng_uniform(&rng) - 1)) *
		                                 STEP_NS);
		order_step(order, &reads, &step);
		reads_forget(&reads, step.end_ns);
		order_predict(order, &reads, &prediction);
		if (prediction.index >= script.scored_from)
			add_score(&script, &prediction, &score);
	}
	order_free(order);
	reads_done(&reads);
	return score;
}

START_TEST(a_shuffle_is_learnt_in_one_pass)
{
	struct score score = play(
		(struct script){ same_shuffle, 3 * (uint64_t)EPOCH, EPOCH + 2 * AHEAD, 0, 0 }, 1);

	ck_assert_double_eq(score.right, score.true_bytes);
	ck_assert_double_eq(score.predicted, score.true_bytes);
}

START_TEST(also_where_boundaries_are_estimates)
{
	struct score score =
		play((struct script){ same_shuffle, 5 * (uint64_t)EPOCH, EPOCH, 0.35, 0 }, _i);

	ck_assert_double_gt(score.right, 0.9 * score.true_bytes);
	ck_assert_double_gt(score.right, 0.9 * score.predicted);
}

START_TEST(also_where_reads_take_most_of_a_step)
{
	struct score score =
		play((struct script){ same_shuffle, 5 * (uint64_t)EPOCH, EPOCH, 0.35, 0.68 }, _i);

	ck_assert_double_gt(score.right, 0.9 * score.true_bytes);
	ck_assert_double_gt(score.right, 0.9 * score.predicted);
}

START_TEST(a_new_shuffle_in_each_epoch_is_not_predicted)
{
	ck_assert_double_eq(
		play((struct script){ new_shuffle, 10 * (uint64_t)EPOCH, 0, 0, 0 }, 1).predicted,
		0);
}

START_TEST(a_stream_goes_on)
{
	struct score score = play((struct script){ forward, 50, 10, 0, 0 }, 1);

	ck_assert_double_eq(score.right, score.true_bytes);
	ck_assert_double_eq(score.predicted, score.true_bytes);
}

START_TEST(an_epoch_beyond_the_limit_is_not_learnt)
{
	uint64_t steps = ORDER_READS_MAX / BATCH + 3 * EPOCH;

	ck_assert_double_eq(play((struct script){ too_long, steps, 0, 0, 0 }, 1).predicted, 0);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_shuffle_is_learnt_in_one_pass);
	tcase_add_loop_test(tests, also_where_boundaries_are_estimates, 0, 10);
	tcase_add_loop_test(tests, also_where_reads_take_most_of_a_step, 0, 10);
	tcase_add_test(tests, a_new_shuffle_in_each_epoch_is_not_predicted);
	tcase_add_test(tests, a_stream_goes_on);
	tcase_add_test(tests, an_epoch_beyond_the_limit_is_not_learnt);
}
