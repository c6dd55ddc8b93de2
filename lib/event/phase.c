/* SPDX-License-Identifier: MIT */
#include "event/phase.h"

const char *const phase_kind_names[] = {
	"unknown",
	[PHASE_KIND_SCALAR] = "scalar",
	[PHASE_KIND_VECTOR] = "vector",
	[PHASE_KIND_STREAMING] = "streaming",
	[PHASE_KIND_IRREGULAR] = "irregular",
	[PHASE_KIND_COMMUNICATION] = "communication",
	[PHASE_KIND_WAITING] = "waiting",
	[PHASE_KIND_KERNEL] = "kernel",
	NULL,
};

#define SELF struct event_phase
const struct field event_phase_fields[] = {
	FIELD(phase, ID),     FIELD(start_ns, COUNT), FIELD(end_ns, COUNT),
	FIELD(label, STRING), FIELD(next, ID),        { 0 },
};
#undef SELF

#define SELF struct event_phase_time
const struct field event_phase_time_fields[] = {
	FIELD(phase, ID),
	FIELD(duration_ns, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_function
const struct field event_function_fields[] = {
	FIELD(name, STRING), FIELD(library, STRING), FIELD(debug_file, STRING),
	FIELD(code, HEX),    FIELD(share, REAL),     { 0 },
};
#undef SELF

#define SELF struct event_phase_profile
const struct field event_phase_profile_fields[] = {
	FIELD(phase, ID),
	FIELD(label, STRING),
	FIELD_NAMED(kind, phase_kind_names),
	FIELD(share, REAL),
	FIELD(samples, COUNT),
	FIELD(iteration_ns, REAL),
	FIELD(cv, REAL),
	FIELD(kernel_share, REAL),
	FIELD(vector_share, REAL),
	FIELD(multiply, FLAG),
	FIELD_OBJECTS(functions, event_function_fields),
	FIELD_STRUCT(counters, OBJECT, event_counters_fields),
	{ 0 },
};
#undef SELF
