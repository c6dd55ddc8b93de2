/* SPDX-License-Identifier: MIT */
#include "tape/answers.h"
#include "util/array.h"
#include <errno.h>

struct history {
	struct kept_answer *items;
	size_t n_items;
	size_t capacity;
	size_t n_past;
	struct moment asked;
};

void answers_init(struct answers *answers)
{
	*answers = (struct answers){ .histories = MAP_OF(struct history) };
}

void answers_done(struct answers *answers)
{
	MAP_FOREACH(struct history, history, &answers->histories)
		free(history->items);
	map_done(&answers->histories);
	buffer_done(&answers->bytes);
}

int answers_add(struct answers *answers, uint64_t key, const struct kept_answer *kept,
                const void *bytes)
{
	struct history *history = map_ensure(&answers->histories, key);
	size_t offset = answers->bytes.size;

	buffer_append(&answers->bytes, bytes, kept->size);
	if (!history || answers->bytes.failed ||
	    ARRAY_RESERVE(history->items, history->capacity, history->n_items + 1) < 0)
		return -ENOMEM;
	history->items[history->n_items] = *kept;
	history->items[history->n_items++].offset = offset;
	return 0;
}

static int compare_moments(const struct moment *a, const struct moment *b)
{
	return COMPARE(a->call, b->call) ?: COMPARE(a->repeat, b->repeat);
}

enum answer_age answers_find(struct answers *answers, uint64_t key, uint64_t call,
                             const struct kept_answer **ret)
{
	struct history *history = map_find(&answers->histories, key);
	struct moment *now;

	if (!history || history->n_items == 0)
		return ANSWER_NONE;

	now = &history->asked;
	*now = (struct moment){ call, now->call == call ? now->repeat + 1 : 0 };
	while (history->n_past < history->n_items &&
	       compare_moments(&history->items[history->n_past].moment, now) <= 0)
		history->n_past++;

	*ret = &history->items[less_by(history->n_past, 1)];
	if (history->n_past == 0)
		return ANSWER_LATER;
	return compare_moments(&(*ret)->moment, now) == 0 ? ANSWER_FRESH : ANSWER_EARLIER;
}
