/* SPDX-License-Identifier: MIT */
#include "event/finding.h"

const char *const memory_limit_names[] = {
	"unknown",
	[MEMORY_LIMIT_MACHINE] = "machine",
	[MEMORY_LIMIT_CGROUP] = "cgroup",
	NULL,
};

#define SELF struct event_finding
const struct field event_finding_fields[] = {
	FIELD_NAMED(state, alert_state_names),
	FIELD(finding, STRING),
	FIELD(title, STRING),
	FIELD(evidence, STRING),
	FIELD(setting, STRING),
	FIELD(advice, STRING),
	FIELD(share, REAL),
	FIELD(of_memory, FLAG),
	FIELD(measured, BOOL),
	FIELD(bytes_per_step, SOME),
	FIELD(limit_step, SOME),
	FIELD_OBJECTS(where, event_frame_fields),
	{ 0 },
};
#undef SELF

#define SELF struct event_footprint
const struct field event_footprint_fields[] = {
	FIELD(resident_bytes, COUNT), FIELD(anonymous_bytes, COUNT),
	FIELD(data_bytes, COUNT),     FIELD_NAMED(limit, memory_limit_names),
	FIELD(headroom_bytes, SOME),  { 0 },
};
#undef SELF
