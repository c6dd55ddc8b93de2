/* SPDX-License-Identifier: MIT */
#include "event/loop.h"

const char *const loop_state_names[] = {
	"unknown", [LOOP_FOUND] = "found", [LOOP_CHANGED] = "changed", [LOOP_LOST] = "lost", NULL,
};

const char *const loop_method_names[] = {
	"unknown",
	[LOOP_METHOD_SAMPLED] = "sampled",
	[LOOP_METHOD_MARKER] = "marker",
	[LOOP_METHOD_WAITS] = "waits",
	NULL,
};

#define SELF struct event_frame
const struct field event_frame_fields[] = {
	FIELD(function, STRING), FIELD(file, STRING), FIELD(line, ID), FIELD(own, FLAG), { 0 },
};
#undef SELF

#define SELF struct event_loop
const struct field event_loop_fields[] = {
	FIELD(loop, ID),
	FIELD_NAMED(state, loop_state_names),
	FIELD(parent, ID),
	FIELD(replaces, ID),
	FIELD(main, BOOL),
	FIELD_NAMED(method, loop_method_names),
	FIELD(period_ns, COUNT),
	FIELD(confidence, REAL),
	FIELD(marker, STRING),
	FIELD(reason, STRING),
	FIELD(code, HEX),
	FIELD_OBJECTS(where, event_frame_fields),
	FIELD(rounds, COUNT),
	FIELD(verdict, STRING),
	FIELD(total, ID),
	FIELD(total_is_limit, FLAG),
	{ 0 },
};
#undef SELF

#define SELF struct event_iteration
const struct field event_iteration_fields[] = {
	FIELD(loop, ID),
	FIELD(index, COUNT),
	FIELD(count, COUNT),
	FIELD(start_ns, COUNT),
	FIELD(end_ns, COUNT),
	FIELD(exact, BOOL),
	FIELD(late, BOOL),
	FIELD(done, ID),
	FIELD_STRUCT(usage, MERGED, event_usage_fields),
	FIELD_OBJECTS(phases, event_phase_time_fields),
	FIELD_STRUCT(counters, OBJECT, event_counters_fields),
	{ 0 },
};
#undef SELF
