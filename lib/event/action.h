/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"

enum action_kind {
	ACTION_KIND_PREFETCH = 1,
	ACTION_KIND_HUGEPAGES,
	ACTION_KIND_DEMOTE,
};

enum action_state {
	ACTION_STATE_APPLIED = 1,
	ACTION_STATE_SKIPPED,
	ACTION_STATE_MEASURED,
	ACTION_STATE_STOPPED,
	ACTION_STATE_UNAVAILABLE,
};

struct event_action {
	enum action_kind action;
	enum action_state state;
	uint64_t region;
	uint64_t start;
	uint64_t end;
	uint64_t bytes;
	bool undo;      /* demoted memory was brought back */
	double speedup; /* step time without over step time with, and its 90% interval */
	double speedup_low;
	double speedup_high;
	const char *reason;
};

extern const char *const action_kind_names[];
extern const char *const action_state_names[];
extern const struct field event_action_fields[];
