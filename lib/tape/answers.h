/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A recording's answers, by question and moment. The engine that was recorded finds each one where
 * it asked. Another finds the one that stood at the time.
 */

#include "util/buffer.h"
#include "util/map.h"

struct moment {
	uint64_t call;   /* counts the calls to the engine */
	uint64_t repeat; /* counts the same question within one call */
};

struct kept_answer {
	struct moment moment;
	uint64_t time_ns;
	size_t offset; /* of its entry in `bytes` */
	size_t size;
};

struct answers {
	struct map histories;
	struct buffer bytes;
};

void answers_init(struct answers *answers);
void answers_done(struct answers *answers);

/* In the order of their moments. `kept->offset` is ignored. Returns 0 or -ENOMEM. */
int answers_add(struct answers *answers, uint64_t key, const struct kept_answer *kept,
                const void *bytes);

enum answer_age {
	ANSWER_NONE,
	ANSWER_LATER, /* the first, which came after this moment */
	ANSWER_EARLIER,
	ANSWER_FRESH, /* given at this moment */
};

/* Counts as asking. Calls must not fall. */
enum answer_age answers_find(struct answers *answers, uint64_t key, uint64_t call,
                             const struct kept_answer **ret);
