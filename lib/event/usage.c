/* SPDX-License-Identifier: MIT */
#include "event/usage.h"

const char *const accounting_names[] = {
	"unknown",
	[ACCOUNTING_NONE] = "none",
	[ACCOUNTING_COARSE] = "coarse",
	[ACCOUNTING_EXACT] = "exact",
	NULL,
};

#define SELF struct event_usage
const struct field event_usage_fields[] = {
	FIELD_NAMED(accounting, accounting_names),
	FIELD(user_ns, COUNT),
	FIELD(system_ns, COUNT),
	FIELD(runqueue_ns, COUNT),
	FIELD(blocked_ns, COUNT),
	FIELD(spin_ns, COUNT),
	FIELD(cpu_ns, COUNT),
	FIELD(minor_faults, COUNT),
	FIELD(major_faults, COUNT),
	FIELD(read_bytes, COUNT),
	FIELD(write_bytes, COUNT),
	FIELD(throttled_ns, COUNT),
	FIELD(device_ns, COUNT),
	FIELD(stopped_ns, COUNT),
	{ 0 },
};
#undef SELF

#define SELF struct event_thread
const struct field event_thread_fields[] = {
	FIELD(tid, COUNT),         FIELD(work_ns, COUNT),    FIELD(spin_ns, COUNT),
	FIELD(runqueue_ns, COUNT), FIELD(blocked_ns, COUNT), { 0 },
};
#undef SELF
