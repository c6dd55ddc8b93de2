/* SPDX-License-Identifier: MIT */

/*
 * Every event stands in one list, in order of `seq`, and on one shelf, which decides how long it is
 * kept. A reader is only a cursor into the list, so one that never reads costs no copy.
 *
 * - `start` is on no shelf and stays. So does the newest event, which lets a `gap` precede it.
 * - A cursor that loses events counts them, and yields one `gap` under the first missing `seq`.
 * - Events that no reader may lose go only past `max_bytes`, and then their readers are overrun.
 */

#include "relay.h"
#include "event/write.h"
#include "util/text.h"
#include <errno.h>

struct entry {
	TAILQ_ENTRY(entry) link;
	TAILQ_ENTRY(entry) shelf_link;
	uint64_t seq;
	uint64_t time_ns;
	uint64_t pid;
	uint64_t subject;
	uint64_t current_until; /* the seq that made it a thing of the past */
	enum event_type type;
	uint32_t size;
	char text[];
};

void relay_init(struct relay *relay, const char *job_id)
{
	*relay = (struct relay){ 0 };
	text_copy(relay->job_id, sizeof(relay->job_id), job_id);
	TAILQ_INIT(&relay->entries);
	FOREACH(shelf, relay->shelves, SHELVES)
		TAILQ_INIT(shelf);
}

void relay_done(struct relay *relay)
{
	for (struct entry *entry; (entry = TAILQ_FIRST(&relay->entries));) {
		TAILQ_REMOVE(&relay->entries, entry, link);
		free(entry);
	}
}

static bool describes_state(enum event_type type)
{
	return type == EVENT_PROCESS || type == EVENT_LOOP || type == EVENT_SOURCE ||
	       type == EVENT_STATUS || type == EVENT_STALL || type == EVENT_SLOWDOWN ||
	       type == EVENT_PRESSURE || type == EVENT_MEMORY || type == EVENT_CALLS ||
	       type == EVENT_STANDSTILL || type == EVENT_SUPPLY || type == EVENT_FINDING ||
	       type == EVENT_WORK || type == EVENT_MESSAGES || type == EVENT_DEVICE;
}

static bool supersedes(const struct line *line, const struct entry *old)
{
	if (old->type == EVENT_SOURCE || old->type == EVENT_STANDSTILL)
		return line->type == old->type;
	if (line->pid != old->pid)
		return false;
	if (line->type == EVENT_SUMMARY)
		return old->type != EVENT_PROCESS;
	if (line->type == EVENT_PROCESS && line->closes)
		return true;
	return line->type == old->type && line->subject == old->subject;
}

static enum shelf shelf_of(const struct entry *entry)
{
	if (entry->current_until == UINT64_MAX)
		return SHELF_CURRENT;
	if (event_is_essential(entry->type))
		return SHELF_HISTORY;
	return entry->type == EVENT_ITERATION || entry->type == EVENT_FOOTPRINT ||
	                       entry->type == EVENT_STACK
	               ? SHELF_ITERATIONS
	               : SHELF_DETAIL;
}

static void shelve(struct relay *relay, struct entry *entry)
{
	TAILQ_INSERT_TAIL(&relay->shelves[shelf_of(entry)], entry, shelf_link);
	relay->bytes[shelf_of(entry)] += sizeof(*entry) + entry->size;
}

static void unshelve(struct relay *relay, struct entry *entry)
{
	TAILQ_REMOVE(&relay->shelves[shelf_of(entry)], entry, shelf_link);
	relay->bytes[shelf_of(entry)] -= sizeof(*entry) + entry->size;
}

static void retire_superseded(struct relay *relay, const struct line *line)
{
	struct entry *next = TAILQ_FIRST(&relay->shelves[SHELF_CURRENT]);

	for (struct entry *old = next; old; old = next) {
		next = TAILQ_NEXT(old, shelf_link);
		if (!supersedes(line, old))
			continue;
		unshelve(relay, old);
		old->current_until = line->seq;
		shelve(relay, old);
	}
}

static int relay_add(struct relay *relay, const struct line *line)
{
	bool current = line->type == EVENT_START || (describes_state(line->type) && !line->closes);
	struct cursor *cursor;
	struct entry *entry;

	if (relay->ended || relay->started == (line->type == EVENT_START) ||
	    line->seq < relay->next_seq || (line->seq == INT64_MAX && line->type != EVENT_END))
		return -EBADMSG;

	entry = malloc(sizeof(*entry) + line->size);
	if (!entry)
		return -ENOMEM;
	*entry = (struct entry){
		.seq = line->seq,
		.time_ns = line->time_ns,
		.pid = line->pid,
		.subject = line->subject,
		.current_until = current ? UINT64_MAX : 0,
		.type = line->type,
		.size = (uint32_t)line->size,
	};
	memcpy(entry->text, line->text, line->size);

	if (describes_state(line->type) || line->type == EVENT_SUMMARY)
		retire_superseded(relay, line);
	if (relay->started)
		shelve(relay, entry);
	TAILQ_INSERT_TAIL(&relay->entries, entry, link);
	relay->next_seq = line->seq + 1;
	relay->started = true;
	relay->ended = line->type == EVENT_END;

	LIST_FOREACH(cursor, &relay->cursors, link)
		if (!cursor->next) {
			cursor->next = entry;
			*cursor->wake = true;
		}
	return 0;
}

int relay_append(struct relay *relay, const char *text, size_t size)
{
	struct line line;

	for (const char *end = text + size; text < end; text += line.size + 1) {
		int r = line_check(text, relay->job_id, &line);

		if (r >= 0)
			r = relay_add(relay, &line);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Writes an event of the broker's own. */
static int relay_write(const struct relay *relay, struct event *event, struct buffer *out)
{
	event->job_id = relay->job_id;
	event->pid = TAILQ_FIRST(&relay->entries)->pid;
	return event_write(event, out);
}

int relay_end(struct relay *relay, uint64_t now_ns, const char *reason)
{
	CLEANUP(buffer_done) struct buffer text = { 0 };
	struct event event = {
		.type = EVENT_END,
		.seq = relay->next_seq,
		.time_ns = now_ns,
		.end = { .reason = reason, .overhead = __builtin_nan("") },
	};
	int r = relay_write(relay, &event, &text);

	return r < 0 ? r : relay_append(relay, text.data, text.size);
}

static bool cursor_awaits(const struct cursor *cursor, const struct entry *entry)
{
	return cursor->next && cursor->next->seq <= entry->seq &&
	       (entry->seq < cursor->replay_end ? entry->current_until >= cursor->replay_end
	                                        : cursor->follow);
}

static bool is_awaited(const struct relay *relay, const struct entry *entry)
{
	const struct cursor *cursor;

	LIST_FOREACH(cursor, &relay->cursors, link)
		if (cursor_awaits(cursor, entry))
			return true;
	return false;
}

static void relay_drop(struct relay *relay, struct entry *entry)
{
	struct cursor *cursor;

	LIST_FOREACH(cursor, &relay->cursors, link) {
		if (cursor_awaits(cursor, entry)) {
			cursor->missed += entry->seq >= cursor->replay_end;
			if (event_is_essential(entry->type))
				cursor->overrun = *cursor->wake = true;
		}
		if (cursor->next == entry)
			cursor->next = TAILQ_NEXT(entry, link);
	}
	unshelve(relay, entry);
	TAILQ_REMOVE(&relay->entries, entry, link);
	free(entry);
}

static void trim_shelf(struct relay *relay, enum shelf shelf, size_t bytes, bool force)
{
	while (relay->bytes[shelf] > bytes) {
		struct entry *oldest = TAILQ_FIRST(&relay->shelves[shelf]);

		if (!TAILQ_NEXT(oldest, link) || (!force && is_awaited(relay, oldest)))
			break;
		relay_drop(relay, oldest);
	}
}

void relay_trim(struct relay *relay, size_t replay_bytes, size_t max_bytes)
{
	/* Iterations get the most: `explain` and `eta` learn from them what is usual. */
	trim_shelf(relay, SHELF_DETAIL, replay_bytes / 8, true);
	trim_shelf(relay, SHELF_ITERATIONS, replay_bytes / 8 * 6, true);
	trim_shelf(relay, SHELF_HISTORY, replay_bytes / 8, false);

	for (enum shelf shelf = SHELVES; shelf-- > 0;) {
		trim_shelf(relay, shelf, max_bytes, true);
		max_bytes = less_by(max_bytes, relay->bytes[shelf]);
	}
}

bool relay_has_process(const struct relay *relay, uint64_t pid)
{
	const struct entry *entry;

	TAILQ_FOREACH(entry, &relay->shelves[SHELF_CURRENT], shelf_link)
		if (entry->type == EVENT_PROCESS && entry->pid == pid)
			return true;
	return false;
}

void relay_wake(struct relay *relay)
{
	struct cursor *cursor;

	LIST_FOREACH(cursor, &relay->cursors, link)
		*cursor->wake = true;
}

void cursor_open(struct cursor *cursor, struct relay *relay)
{
	cursor->next = TAILQ_FIRST(&relay->entries);
	cursor->replay_end = cursor->expected_seq = relay->next_seq;
	*cursor->wake = true;
	LIST_INSERT_HEAD(&relay->cursors, cursor, link);
}

void cursor_close(struct cursor *cursor)
{
	LIST_REMOVE(cursor, link);
}

static void cursor_write_gap(struct cursor *cursor, const struct relay *relay, struct buffer *out)
{
	struct event event = {
		.type = EVENT_GAP,
		.seq = cursor->expected_seq++,
		.time_ns = cursor->next->time_ns,
		.gap = { .reason = GAP_SLOW_READER, .count = cursor->missed },
	};

	if (relay_write(relay, &event, out) < 0)
		out->failed = true;
	cursor->missed = 0;
}

bool cursor_read(struct cursor *cursor, const struct relay *relay, struct buffer *out)
{
	for (struct entry *entry; (entry = cursor->next);) {
		bool replay = entry->seq < cursor->replay_end;

		if (!replay && !cursor->follow)
			return false;
		if (!replay && cursor->missed > 0 && entry->seq > cursor->expected_seq) {
			cursor_write_gap(cursor, relay, out);
			return true;
		}

		cursor->next = TAILQ_NEXT(entry, link);
		if (replay && !cursor->with_backlog && entry->current_until < cursor->replay_end)
			continue;
		buffer_append(out, entry->text, entry->size - 1);
		buffer_append_text(out, replay ? ",\"replay\":true}\n" : "}\n");
		cursor->expected_seq = MAX(cursor->expected_seq, entry->seq + 1);
		return true;
	}
	return false;
}
