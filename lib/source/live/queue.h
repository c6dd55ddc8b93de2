/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Puts the records of many rings in order of time. It holds copies, so whoever receives a record
 * may close the ring that it came from.
 */

#include "model/record.h"

struct record_sink {
	void (*take)(void *context, const struct record *record);
	void *context;
};

struct queue {
	struct queued **items;
	size_t n_items;
	size_t capacity;
	uint64_t n_added;
	uint64_t n_lost; /* records that never got here, to be reported as one gap */
};

void queue_done(struct queue *queue);

void queue_add(struct queue *queue, const struct record *record);

/*
 * Hands over the records up to a time, those of one instant in the order in which they were added.
 * What the sink adds meanwhile waits for the next call.
 */
void queue_deliver(struct queue *queue, uint64_t until_ns, const struct record_sink *sink);
