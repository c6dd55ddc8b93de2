/* SPDX-License-Identifier: MIT */
#include "source/live/queue.h"
#include "model/chain.h"
#include "util/array.h"

struct queued {
	uint64_t order;
	struct record record;
	uint64_t payload[];
};

/* One thing that a record points to. */
struct borrowed {
	void *pointer; /* the address of the record's pointer */
	size_t size;
};

#define BORROWED_MAX 5

void queue_done(struct queue *queue)
{
	FOREACH(item, queue->items, queue->n_items)
		free(*item);
	free(queue->items);
	*queue = (struct queue){ 0 };
}

static size_t text_size(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static size_t chain_size(const struct chain *chain)
{
	return chain ? sizeof(*chain) + chain->n_links * sizeof(*chain->links) : 0;
}

static size_t registers_size(const uint64_t *registers)
{
	return registers ? RECORD_REGISTERS * sizeof(*registers) : 0;
}

static size_t list_borrowed(struct record *record, struct borrowed ret[static BORROWED_MAX])
{
	struct record_sample *s = &record->sample;

	switch (record->type) {
	case RECORD_SAMPLE:
		ret[0] = (struct borrowed){ &s->registers, registers_size(s->registers) };
		ret[1] = (struct borrowed){ &s->branches, s->n_branches * sizeof(*s->branches) };
		ret[2] = (struct borrowed){ &s->counters, s->n_counters * sizeof(*s->counters) };
		ret[3] = (struct borrowed){ &s->chain, chain_size(s->chain) };
		ret[4] = (struct borrowed){ &s->stack, s->stack_size }; /* last: of any size */
		return 5;
	case RECORD_MARK:
		ret[0] = (struct borrowed){ &record->mark.registers,
			                    registers_size(record->mark.registers) };
		ret[1] = (struct borrowed){ &record->mark.stack, record->mark.stack_size };
		return 2;
	case RECORD_FORK:
	case RECORD_EXEC:
	case RECORD_EXIT:
		ret[0] = (struct borrowed){ &record->task.name, text_size(record->task.name) };
		return 1;
	case RECORD_READ:
		ret[0] = (struct borrowed){ &record->read.path, text_size(record->read.path) };
		return 1;
	case RECORD_THREAD:
		ret[0] = (struct borrowed){ &record->thread.name, text_size(record->thread.name) };
		ret[1] = (struct borrowed){ &record->thread.path, text_size(record->thread.path) };
		return 2;
	case RECORD_MMAP:
		ret[0] = (struct borrowed){ &record->mmap.path, text_size(record->mmap.path) };
		ret[1] = (struct borrowed){ &record->mmap.build_id, record->mmap.build_id_size };
		return 2;
	default:
		return 0;
	}
}

static struct queued *queued_new(struct record record)
{
	struct borrowed parts[BORROWED_MAX];
	size_t n_parts = list_borrowed(&record, parts);
	size_t size = sizeof(struct queued);
	struct queued *item;
	uint8_t *next;

	FOREACH(part, parts, n_parts)
		size += part->size;
	item = malloc(size);
	if (!item)
		return NULL;

	next = (uint8_t *)item->payload;
	FOREACH(part, parts, n_parts) {
		const void *source;

		memcpy(&source, part->pointer, sizeof(source));
		source = part->size > 0 ? memcpy(next, source, part->size) : NULL;
		memcpy(part->pointer, &source, sizeof(source));
		next += part->size;
	}
	item->record = record;
	return item;
}

void queue_add(struct queue *queue, const struct record *record)
{
	struct queued *item = NULL;

	if (ARRAY_RESERVE(queue->items, queue->capacity, queue->n_items + 1) == 0)
		item = queued_new(*record);
	if (!item) {
		queue->n_lost++;
		return;
	}
	item->order = queue->n_added++;
	queue->items[queue->n_items++] = item;
}

static int compare_queued(const void *left, const void *right)
{
	const struct queued *a = *(struct queued *const *)left, *b = *(struct queued *const *)right;

	if (a->record.time_ns != b->record.time_ns)
		return COMPARE(a->record.time_ns, b->record.time_ns);
	return COMPARE(a->order, b->order);
}

void queue_deliver(struct queue *queue, uint64_t until_ns, const struct record_sink *sink)
{
	size_t n_sorted = queue->n_items, n = 0;

	if (n_sorted > 0) {
		qsort(queue->items, n_sorted, sizeof(*queue->items), compare_queued);
		for (; n < n_sorted && queue->items[n]->record.time_ns <= until_ns; n++) {
			sink->take(sink->context, &queue->items[n]->record);
			free(queue->items[n]);
		}
		queue->n_items -= n;
		memmove(queue->items, queue->items + n, queue->n_items * sizeof(*queue->items));
	}
	if (queue->n_lost > 0) {
		struct record gap = {
			.type = RECORD_GAP,
			.time_ns = until_ns,
			.gap = { GAP_LOST, queue->n_lost },
		};

		queue->n_lost = 0;
		sink->take(sink->context, &gap);
	}
}
