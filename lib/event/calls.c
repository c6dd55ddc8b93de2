/* SPDX-License-Identifier: MIT */
#include "event/calls.h"

#define SELF struct event_call
static const struct field event_call_fields[] = {
	FIELD(parent, ORDINAL),
	FIELD(function, STRING),
	FIELD(file, STRING),
	FIELD(line, ID),
	FIELD(call_line, ID),
	FIELD(interpreted, FLAG),
	FIELD(own, FLAG),
	FIELD(phase, ID),
	FIELD(cpu_ns, COUNT),
	FIELD(late_ns, SOME),
	FIELD(slow_ns, SOME),
	FIELD(fault_ns, SOME),
	FIELD(interpreter_ns, SOME),
	FIELD(collector_ns, SOME),
	FIELD(device_ns, SOME),
	{ 0 },
};
#undef SELF

#define SELF struct event_subnormals
static const struct field event_subnormals_fields[] = {
	FIELD(call, COUNT),
	FIELD(since, COUNT),
	FIELD(earlier_ns, COUNT),
	FIELD(later_ns, COUNT),
	FIELD(samples, COUNT),
	FIELD(seen, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_calls
const struct field event_calls_fields[] = {
	FIELD(loop, ID),
	FIELD(steps, COUNT),
	FIELD(samples, COUNT),
	FIELD(slow_steps, COUNT),
	FIELD(sample_ns, COUNT),
	FIELD(cpu_ns, COUNT),
	FIELD(numeric_ns, COUNT),
	FIELD(collector_ns, COUNT),
	FIELD_STRUCT(subnormals, OBJECT, event_subnormals_fields),
	FIELD_OBJECTS(calls, event_call_fields),
	{ 0 },
};
#undef SELF
