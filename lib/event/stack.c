/* SPDX-License-Identifier: MIT */
#include "event/stack.h"

const char *const thread_state_names[] = {
	"unknown",
	[THREAD_RUNNING] = "running",
	[THREAD_SPINNING] = "spinning",
	[THREAD_BLOCKED] = "blocked",
	[THREAD_STOPPED] = "stopped",
	NULL,
};

const char *const awaited_names[] = {
	"unknown",
	[AWAITED_LOCK] = "lock",
	[AWAITED_PIPE] = "pipe",
	[AWAITED_FILE] = "file",
	[AWAITED_SOCKET] = "socket",
	[AWAITED_CONNECTION] = "connection",
	[AWAITED_TERMINAL] = "terminal",
	[AWAITED_CHILD] = "child",
	[AWAITED_TIMER] = "timer",
	[AWAITED_SIGNAL] = "signal",
	[AWAITED_EVENTS] = "events",
	[AWAITED_DISK] = "disk",
	NULL,
};

#define SELF struct event_thread_name
static const struct field event_thread_name_fields[] = {
	FIELD(tid, COUNT),
	FIELD(name, STRING),
	{ 0 },
};
#undef SELF

#define SELF struct event_stack
const struct field event_stack_fields[] = {
	FIELD(snapshot, COUNT),
	FIELD(last, FLAG),
	FIELD_OBJECTS(threads, event_thread_name_fields),
	FIELD(leads, FLAG),
	FIELD_NAMED(state, thread_state_names),
	FIELD_NAMED(waits_for, awaited_names),
	FIELD(path, STRING),
	FIELD(holder, SOME),
	FIELD(timed, FLAG),
	FIELD(wakes, FLAG),
	FIELD_OBJECTS(where, event_frame_fields),
	FIELD(reason, STRING),
	{ 0 },
};
#undef SELF

#define SELF struct event_standstill
const struct field event_standstill_fields[] = {
	FIELD_NAMED(state, alert_state_names),
	FIELD(start_ns, COUNT),
	FIELD(looked_ns, COUNT),
	FIELD(worked_ns, COUNT),
	FIELD(stirred_ns, COUNT),
	FIELD(patience_ns, COUNT),
	FIELD(stepped, BOOL),
	FIELD(hidden, FLAG),
	FIELD(fatal, FLAG),
	{ 0 },
};
#undef SELF

#define SELF struct event_supply
const struct field event_supply_fields[] = {
	FIELD(looks, COUNT),
	FIELD(blocked, COUNT),
	FIELD(waiting, COUNT),
	FIELD(served, COUNT),
	FIELD(ahead, COUNT),
	FIELD(helpers, COUNT),
	FIELD(fetches, BOOL),
	FIELD_NAMED(waits_for, awaited_names),
	FIELD_OBJECTS(where, event_frame_fields),
	FIELD_OBJECTS(waits_at, event_frame_fields),
	{ 0 },
};
#undef SELF
