/* SPDX-License-Identifier: MIT */
#include "event/action.h"

const char *const action_kind_names[] = {
	"unknown",
	[ACTION_KIND_PREFETCH] = "prefetch",
	[ACTION_KIND_HUGEPAGES] = "hugepages",
	[ACTION_KIND_DEMOTE] = "demote",
	NULL,
};

const char *const action_state_names[] = {
	"unknown",
	[ACTION_STATE_APPLIED] = "applied",
	[ACTION_STATE_SKIPPED] = "skipped",
	[ACTION_STATE_MEASURED] = "measured",
	[ACTION_STATE_STOPPED] = "stopped",
	[ACTION_STATE_UNAVAILABLE] = "unavailable",
	NULL,
};

#define SELF struct event_action
const struct field event_action_fields[] = {
	FIELD_NAMED(action, action_kind_names),
	FIELD_NAMED(state, action_state_names),
	FIELD(region, ID),
	FIELD(start, HEX),
	FIELD(end, HEX),
	FIELD(bytes, COUNT),
	FIELD(undo, FLAG),
	FIELD(speedup, REAL),
	FIELD(speedup_low, REAL),
	FIELD(speedup_high, REAL),
	FIELD(reason, STRING),
	{ 0 },
};
#undef SELF
