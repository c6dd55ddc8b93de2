/* SPDX-License-Identifier: MIT */
#include "event/calls.h"

#define SELF struct event_call
static const struct field event_call_fields[] = {
	FIELD(parent, ORDINAL), FIELD(function, STRING),
	FIELD(file, STRING),    FIELD(line, ID),
	FIELD(call_line, ID),   FIELD(interpreted, FLAG),
	FIELD(own, FLAG),       FIELD(phase, ID),
	FIELD(cpu_ns, COUNT),   { 0 },
};
#undef SELF

#define SELF struct event_calls
const struct field event_calls_fields[] = {
	FIELD(loop, ID),
	FIELD(steps, COUNT),
	FIELD(samples, COUNT),
	FIELD_OBJECTS(calls, event_call_fields),
	{ 0 },
};
#undef SELF
