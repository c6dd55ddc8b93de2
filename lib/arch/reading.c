/* SPDX-License-Identifier: MIT */

/* What an induction says, given the registers and the memory. */

#include "arch/induction.h"

/* No loop runs for so many rounds. A larger count is an address, or garbage. */
#define ROUNDS_MAX (INT64_C(1) << 40)

/* Rounds down, as the sign of the difference must not move the result. */
static int64_t divide(int64_t a, int64_t b)
{
	return a / b - (a % b < 0);
}

/* The distance from one value to another in the counter's direction, in the counter's width. */
static int64_t distance(const struct counter *counter, int64_t from, int64_t to)
{
	uint64_t difference = counter->step > 0 ? (uint64_t)to - from : (uint64_t)from - to;

	return counter->value.size == sizeof(int32_t) ? (int32_t)difference : (int64_t)difference;
}

bool induction_rounds_left(const struct induction *induction, int64_t value, int64_t bound,
                           int64_t *ret)
{
	int64_t gap = distance(&induction->tested, value, bound);
	int64_t step = llabs(induction->tested.step);

	if (gap / step >= ROUNDS_MAX || gap / step <= -ROUNDS_MAX || gap > INT64_MAX - step ||
	    gap < INT64_MIN + step || (induction->exit == OUTCOME_EQUAL && gap % step != 0))
		return false;

	*ret = divide(gap + step - (induction->exit & OUTCOME_EQUAL ? 1 : 0), step) +
	       !induction->tests_first;
	return true;
}

bool induction_read(const struct induction *induction, struct term_reader *reader, bool running,
                    struct reading *ret)
{
	const struct counter *count = &induction->count, *tested = &induction->tested;
	int64_t step = llabs(count->step), value, origin = 0, bound, gone, left;
	struct reading reading = { 0 };

	if (!term_evaluate(count->value, reader, &value))
		return false;

	reading.from_start = term_evaluate(induction->origin, reader, &origin);
	gone = distance(count, origin, value);
	reading.from_start &= gone >= 0 && gone % step == 0 && gone / step < ROUNDS_MAX;
	reading.round = divide(gone, step) % (ROUNDS_MAX << 8);

	/* A counter that is read twice might move in between. */
	reading.has_end = term_evaluate(induction->bound, reader, &bound) &&
	                  (term_equals(count->value, tested->value) ||
	                   term_evaluate(tested->value, reader, &value)) &&
	                  induction_rounds_left(induction, value, bound, &left) && left >= 0;
	if (reading.has_end)
		reading.end = reading.round + left;
	if (running)
		reading.round = MAX(reading.round - count->lead, MIN(reading.round, 0));

	*ret = reading;
	return true;
}
