/* SPDX-License-Identifier: MIT */

/* Which of a chain of levels is main, and which are counted. */

#include "analysis/loop/count.h"
#include "analysis/loop/schedule.h"
#include "test.h"

#define DEPTH_MAX 8

static struct level chain[DEPTH_MAX], *items[DEPTH_MAX];
static struct count count;

/*
 * A letter a level, from the outside in: Steps, Epochs, Pending with slow rounds, Quickly pending,
 * Unlike, Hot, Zero hits, or Not counted. A small letter is entered again and again.
 */
static struct levels nest(const char *letters, int main)
{
	size_t n = strlen(letters);

	for (size_t i = 0; i < n; i++) {
		char letter = (char)(letters[i] & ~0x20);
		struct level *level = items[i] = &chain[i];

		*level = (struct level){
			.parent = i > 0 ? &chain[i - 1] : NULL,
			.first_seen_ns = 1,
			.entered_ns = letter == letters[i] ? 1 : 9 * NS_PER_S,
			.seen_ns = 10 * NS_PER_S,
			.held_ns = HOLD_TO_LEAD_NS,
			.count = strchr("UHN", letter) ? NULL : &count,
			.counted_ns = letter == 'N' ? 0 : (letter == 'Q' ? 1 : 10) * NS_PER_S,
			.resting = strchr("UH", letter),
			.repeats = letter == 'E',
			.hit_ns = 1 + i,
			.verdict = { .n_rounds = letter == 'Z' ? 0 : 2,
			             .certainty = 1,
			             .seasoned = true,
			             .share = 1,
			             .longest_ns = letter == 'P' ? 60e9 : 1e8,
			             .silent_ns = 10e9 },
		};
		level->verdict.kind = strchr("SE", letter)   ? VERDICT_STEPS
		                      : strchr("PQ", letter) ? VERDICT_PENDING
		                      : letter == 'U'        ? VERDICT_UNLIKE
		                      : letter == 'H'        ? VERDICT_HOT
		                      : letter == 'Z'        ? VERDICT_SILENT
		                                             : VERDICT_NONE;
	}
	return (struct levels){ items, n, main < 0 ? NULL : &chain[main] };
}

static const struct {
	const char *letters;
	int before, after;
} mains[] = {
	{ "ZZSsh", -1, 2 }, { "ZSs", 2, 1 },   { "ZUs", -1, 2 },  { "ZEsh", -1, 2 },
	{ "ZEh", -1, 1 },   { "SEs", -1, 0 },  { "ZQs", -1, -1 }, { "ZQs", 2, 2 },
	{ "ZPs", -1, 2 },   { "ZUh", -1, -1 }, { "ZU", 1, -1 },
};

START_TEST(the_outermost_steps_are_main_unless_they_repeat_the_job)
{
	struct levels levels = nest(mains[_i].letters, mains[_i].before);
	const struct level *main = choose_main(&levels);

	ck_assert_int_eq(main ? main - chain : -1, mains[_i].after);
}

static const struct {
	const char *letters;
	int main;
	const char *counted;
} schedules[] = {
	{ "NNNnn", -1, "423" }, /* the innermost steady level is among them */
	{ "NNnzsh", 4, "412" }, /* one that is entered again is no guard */
	{ "NQsssh", -1, "120" }, { "NZZS", 3, "320" }, /* the spare register goes round */
	{ "NPZs", 3, "321" },                          /* a slow level keeps what it has seen */
	{ "NUs", 2, "20" },
};

START_TEST(registers_go_to_the_base_and_its_guard)
{
	struct levels levels = nest(schedules[_i].letters, schedules[_i].main);
	struct level *counted[COUNTED_MAX];
	char got[COUNTED_MAX + 1] = "";
	size_t n = schedule_counts(&levels, counted);

	for (size_t i = 0; i < n; i++)
		got[i] = (char)('0' + (counted[i] - chain));
	ck_assert_str_eq(got, schedules[_i].counted);
}

static const struct {
	const char *letters;
	bool sure;
} confidences[] = {
	{ "S", true },    { "ZZS", true },  { "ZUs", true },  { "NEs", true },
	{ "ZPs", false }, { "NZS", false }, { "Nes", false },
};

START_TEST(confidence_is_low_until_every_level_around_is_ruled_out)
{
	struct levels levels = nest(confidences[_i].letters, -1);
	double confidence = choice_confidence(&chain[levels.n - 1]);

	ck_assert(confidences[_i].sure ? confidence >= 0.9 : confidence < 0.5);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_outermost_steps_are_main_unless_they_repeat_the_job, 0,
	                    ELEMENTSOF(mains));
	tcase_add_loop_test(tests, registers_go_to_the_base_and_its_guard, 0,
	                    ELEMENTSOF(schedules));
	tcase_add_loop_test(tests, confidence_is_low_until_every_level_around_is_ruled_out, 0,
	                    ELEMENTSOF(confidences));
}
