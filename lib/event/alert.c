/* SPDX-License-Identifier: MIT */
#include "event/alert.h"

const char *const alert_state_names[] = {
	"unknown",
	[ALERT_BEGAN] = "began",
	[ALERT_ENDED] = "ended",
	NULL,
};

const char *const stall_cause_names[] = {
	"unknown",
	[STALL_BLOCKED] = "blocked",
	[STALL_SPINNING] = "spinning",
	[STALL_RUNNING] = "running",
	[STALL_STARVED] = "starved",
	[STALL_STOPPED] = "stopped",
	[STALL_FROZEN] = "frozen",
	NULL,
};

#define SELF struct event_stall
const struct field event_stall_fields[] = {
	FIELD_NAMED(state, alert_state_names),
	FIELD(loop, ID),
	FIELD(index, COUNT),
	FIELD(start_ns, COUNT),
	FIELD(duration_ns, COUNT),
	FIELD(usual_ns, COUNT),
	FIELD_NAMED(cause, stall_cause_names),
	FIELD(label, STRING),
	FIELD(tid, ID),
	FIELD(longest_pause_ns, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_slowdown
const struct field event_slowdown_fields[] = {
	FIELD_NAMED(state, alert_state_names),
	FIELD(loop, ID),
	FIELD(index, COUNT),
	FIELD(duration_ns, COUNT),
	FIELD(usual_ns, COUNT),
	{ 0 },
};
#undef SELF
