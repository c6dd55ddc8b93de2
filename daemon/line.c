/* SPDX-License-Identifier: MIT */

/*
 * A worker's lines are pasted into replies that also carry other users' jobs, so a line must not
 * be able to close the reply, upset its reader or pose as another job's. Parsing each into an event
 * would cost more than the rest of the relay together, so this only scans it, in one pass.
 */

#include "line.h"
#include "event/scan.h"
#include "util/hash.h"
#include <errno.h>

/* Of a value within an event. */
#define DEPTH_MAX 7

enum key {
	KEY_TYPE,
	KEY_JOB_ID,
	KEY_SEQ,
	KEY_TIME_NS,
	KEY_PID,
	KEY_REPLAY,
	KEY_LOOP,
	KEY_STATE,
	KEY_RESOURCE,
	KEY_FINDING,
	KEYS,
};

static const char *const key_names[KEYS] = {
	"type", "job_id", "seq", "time_ns", "pid", "replay", "loop", "state", "resource", "finding",
};

/* Leaves a cursor on the value of each key in `enum key`. None may come twice, however it is spelt.
 */
static bool find_values(struct scan scan, struct scan values[static KEYS])
{
	if (!scan_take(&scan, '{'))
		return false;
	do {
		const char *key = scan_key(&scan);

		if (!key)
			return false;
		for (size_t i = 0; i < KEYS; i++) {
			if (*key != *key_names[i] || !streq(key, key_names[i]))
				continue;
			if (values[i].at)
				return false;
			values[i] = scan;
		}
		if (!scan_skip_value(&scan, DEPTH_MAX))
			return false;
	} while (scan_take(&scan, ','));
	return scan_take(&scan, '}') && scan.at == scan.end;
}

static const char *read_text(struct scan value)
{
	return value.at ? scan_string(&value) : NULL;
}

static bool read_count(struct scan value, uint64_t *ret)
{
	struct scan_number number;

	if (!value.at || !scan_number(&value, &number) || !number.integer || number.value < 0)
		return false;
	*ret = number.whole;
	return true;
}

int line_check(const char *text, const char *job_id, struct line *ret)
{
	struct line line = { .text = text, .size = strcspn(text, "\r\n"), .type = EVENT_START };
	char strings[EVENT_SIZE_MAX];
	struct scan scan = { .at = text, .end = text + line.size, .text = strings, .strict = true };
	struct scan values[KEYS] = { 0 };
	const char *type, *state, *finding;

	if (*text != '{' || *scan.end != '\n' || line.size >= sizeof(strings) ||
	    !find_values(scan, values) || values[KEY_REPLAY].at ||
	    !streq(read_text(values[KEY_JOB_ID]), job_id) ||
	    !read_count(values[KEY_SEQ], &line.seq) || !read_count(values[KEY_PID], &line.pid) ||
	    !read_count(values[KEY_TIME_NS], &line.time_ns))
		return -EBADMSG;

	type = read_text(values[KEY_TYPE]);
	while (!streq(type, event_type_names[line.type]))
		if (!event_type_names[++line.type])
			return -EBADMSG;

	state = read_text(values[KEY_STATE]);
	line.closes = streq(state, "exit") || streq(state, "lost");
	if (line.type == EVENT_LOOP)
		(void)read_count(values[KEY_LOOP], &line.subject);
	if (line.type == EVENT_PRESSURE)
		line.subject = streq(read_text(values[KEY_RESOURCE]), "cache");
	finding = line.type == EVENT_FINDING ? read_text(values[KEY_FINDING]) : NULL;
	if (finding)
		line.subject = hash_bytes(finding, strlen(finding));
	*ret = line;
	return 0;
}
