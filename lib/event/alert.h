/* SPDX-License-Identifier: MIT */
#pragma once

#include "event/field.h"

enum alert_state {
	ALERT_BEGAN = 1,
	ALERT_ENDED,
};

enum stall_cause {
	STALL_BLOCKED = 1,
	STALL_SPINNING,
	STALL_RUNNING,
	STALL_STARVED,
	STALL_STOPPED,
	STALL_FROZEN,
};

struct event_stall {
	enum alert_state state;
	uint64_t loop;
	uint64_t index;    /* of the iteration that does not end */
	uint64_t start_ns; /* when that iteration began */
	uint64_t duration_ns;
	uint64_t usual_ns;
	enum stall_cause cause;
	const char *label;         /* the code that runs meanwhile */
	uint64_t tid;              /* the leading thread */
	uint64_t longest_pause_ns; /* between two steps' ends so far */
};

struct event_slowdown {
	enum alert_state state;
	uint64_t loop;
	uint64_t index;
	uint64_t duration_ns; /* of recent iterations */
	uint64_t usual_ns;
};

extern const char *const alert_state_names[];
extern const char *const stall_cause_names[];
extern const struct field event_stall_fields[];
extern const struct field event_slowdown_fields[];
